"""The example's model is right, and settles down."""

import runpy
import sys
from pathlib import Path

import fusile as xp
import numpy as np
import pytest
from fusile.fields import Flat, Grid, NetCDFReader, divergence
from support import DEVICE, counting

from .common import B, P, assert_values, noise, values

ROOT = Path(__file__).parents[3]
EXAMPLE = str(ROOT / "examples/shear_layer.py")
Model = runpy.run_path(EXAMPLE)["Model"]

pytestmark = pytest.mark.heavy


def taylor_green(n, topology):
    grid = Grid((n, n), (0, 2 * np.pi), (0, 2 * np.pi), None, (topology, topology, Flat))
    model = Model(grid, viscosity=0.1)
    model.u.set(lambda x, y: xp.sin(x) * xp.cos(y))
    model.v.set(lambda x, y: -xp.cos(x) * xp.sin(y))
    return model


@pytest.mark.huge
@pytest.mark.parametrize("topology", [P, B])
def test_a_taylor_green_vortex_decays_at_its_rate(topology):
    model = taylor_green(32, topology)
    start = values(model.u)
    for _ in range(20):
        model.step(0.05)
    rate = -np.log(np.abs(values(model.u)).max() / np.abs(start).max())
    # The discrete Laplacian's eigenvalue is less than 1 by a twelfth of the spacing squared.
    assert rate == pytest.approx(0.2, rel=0.004)
    assert_values(model.u, start * np.exp(-0.2 * np.sinc(1 / 32) ** 2), 1e-7)
    assert np.abs(values(divergence(model.u, model.v, model.w))).max() < 1e-14


@pytest.mark.huge
def test_after_its_first_steps_it_compiles_and_keeps_nothing_more():
    model = taylor_green(48, P)
    for _ in range(2):
        model.step(0.01)
    live = xp.stats()["live_bytes"]
    with counting() as work:
        for step in range(30):
            model.step(0.01 + step * 1e-4)
            assert xp.stats()["live_bytes"] <= live
    assert (work.compiles, work.plans) == (0, 0)


def test_it_is_the_benchmarks_scheme():
    size, fft = (6, 5, 7), pytest.importorskip("scipy.fft")
    model = Model(Grid(size, extent=(3, 5, 14)), viscosity=0.1)
    for seed, field in enumerate(model.state):
        field.set(noise(field.grid, field.location, seed))
    flow = runpy.run_path(str(ROOT / "bench/flow.py"))["Flow"]
    state = [values(field) for field in model.state]
    state = flow(np, fft, fft, size, (0.5, 1, 2), 0.1).step(state, 0.05)
    model.step(0.05)
    for field, want in zip(model.state, state, strict=True):
        assert_values(field, want)


@pytest.mark.huge
def test_the_example_runs(tmp_path, monkeypatch, capsys):
    images = pytest.importorskip("PIL.Image")
    output = tmp_path / "run"
    options = ["--levels", "8", "--time", "1", "--device", DEVICE, "--output", str(output)]
    monkeypatch.setattr(sys, "argv", [EXAMPLE, *options])
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert "100%" in capsys.readouterr().out
    assert NetCDFReader(output.with_suffix(".nc")).times[-1] == 1
    with images.open(output.with_suffix(".png")) as picture:
        assert picture.size == (24, 9) and picture.getpixel((0, 4))[1] < picture.getpixel((0, 0))[1]
