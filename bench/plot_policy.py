#!/usr/bin/env python3
"""Plots what `cargo bench -p fusile --bench policy` measured: `plot_policy.py CSV SVG`."""

from __future__ import annotations

import csv
import sys

import matplotlib.pyplot as plt

POLICIES = {"default": "#0072b2", "fixed": "#e69f00", "reference": "#009e73", "rayon": "#999999"}
LABELS = {"fixed": "tasks of 1,000", "rayon": "rayon's default (on its own loop)"}


def main(source: str, target: str) -> None:
    with open(source, newline="") as file:
        cases = list(csv.DictReader(file))
    bodies = list(dict.fromkeys(case["body"] for case in cases))
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
    figure, panels = plt.subplots(
        2, len(bodies) // 2, figsize=(10, 5), sharex=True, sharey=True, layout="constrained"
    )
    for panel, body in zip(panels.flat, bodies, strict=True):
        own = [case for case in cases if case["body"] == body]
        for policy, colour in reversed(POLICIES.items()):
            points = [(int(case["size"]), float(case[policy])) for case in own]
            panel.loglog(*zip(*points, strict=True), color=colour, label=LABELS.get(policy, policy))
        panel.set(title=body, ylim=(0.8, 6))
        panel.set_yticks([1, 1.5, 2, 3, 5], ["1", "1.5", "2", "3", "5"])
        panel.minorticks_off()
    figure.supxlabel("size")
    figure.supylabel("time over the best forced choice's")
    figure.legend(
        *panels.flat[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=4,
        reverse=True,
    )
    figure.savefig(target, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
