#!/usr/bin/env python3
"""usage: plot_speed.py ROWS.json CHART.svg

Draws Fusile's speed against each peer, from the rows that `run.py --json` writes.
"""

import json
import statistics
import sys
from pathlib import Path

import matplotlib.pyplot as plt

GROUPS = {"fused": "fused array expressions", "applied": "workloads from six fields"}
PEERS = {"numpy": "NumPy", "jax": "jax.jit", "torch": "torch.compile", "numba": "Numba, by hand"}
TICKS = [0.5, 1, 2, 5, 10, 20, 50, 100]


def main() -> None:
    rows = json.loads(Path(sys.argv[1]).read_text())
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusile"})
    figure, panels = plt.subplots(
        1, len(GROUPS), figsize=(9, 2.4), sharey=True, layout="constrained"
    )
    for panel, (group, title) in zip(panels, GROUPS.items(), strict=True):
        times = [row["seconds"] for row in rows if row["group"] == group]
        for line, peer in enumerate(PEERS):
            if ratios := [each[peer] / each["fusile"] for each in times if peer in each]:
                mean = statistics.geometric_mean(ratios)
                panel.barh(line, mean - 1, left=1, height=0.6, color="#9cc3e6")
                panel.plot(ratios, [line] * len(ratios), ".", color="#1f4e79", markersize=4)
                panel.text(280, line, f"{mean:.1f}x", ha="right", va="center", weight="bold")
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(xscale="log", xlim=(0.5, 300), title=f"{len(times)} {title}")
        panel.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(PEERS)), list(PEERS.values()))
    panels[0].invert_yaxis()
    figure.supxlabel("Fusile's speed: a dot for each workload, and their geometric mean", size=10)
    figure.savefig(sys.argv[2], metadata={"Date": None})


if __name__ == "__main__":
    main()
