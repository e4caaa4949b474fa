"""Both formats gain records, and a run that is killed and restarted leaves the same bytes."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from fusile.fields import (
    Field,
    Grid,
    NetCDFReader,
    NetCDFWriter,
    ZarrReader,
    ZarrWriter,
    average,
    save_zarr,
)

from .common import CCC, CCF, FCC, assert_values, noise, ring, values

xarray = pytest.importorskip("xarray")
pytest.importorskip("zarr")
pytestmark = pytest.mark.heavy


@pytest.fixture(params=[NetCDFWriter, ZarrWriter], ids=["netcdf", "zarr"])
def Writer(request):
    return request.param


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run"


def contents(path):
    files = [path] if path.is_file() else [x for x in path.rglob("*") if x.is_file()]
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


def load(path):
    return xarray.load_dataset(path, engine="zarr" if path.is_dir() else "netcdf4")


def run(Writer, path, steps, gain=1):
    c = Field(ring(5), CCC)
    with Writer(path, {"c": c, "most": c.max()}, mode="a") as output:
        for step in steps:
            c.set(gain * step + np.arange(5))
            output.append(step / 10)


@pytest.mark.filterwarnings("error")
def test_xarray_sees_units_and_dates(Writer, path):
    w = noise(Grid((4, 3, 2), extent=(1, 1, 1), dtype="float32"), CCF)
    fields = {"w": w, "mean": average(w, "xy"), "top": w.window(z=2)}
    keywords = {"time_units": "seconds since 2000-01-01", "units": {"w": "m/s", "z": "m"}}
    with Writer(path, fields, mode="a", **keywords) as output:
        assert load(path).w.shape == (0, 3, 3, 4)
        output.append(0)
        output.append(90)
    with pytest.raises(ValueError, match="closed"):
        output.append(180)
    data, file = load(path), NetCDFReader(path)
    dates = ["2000-01-01T00:00:00", "2000-01-01T00:01:30"]
    assert file.dates == dates and (data.time == np.array(dates, "M8[s]")).all()
    assert (data.w.units, data.z_face.units, data.z_face.positive) == ("m/s", "m", "up")
    assert (file.grid, file.time_units) == (w.grid, keywords["time_units"])
    for name, field in fields.items():
        read = file.field(name)
        assert (read.location, read.indices) == (field.location, field.indices)
        assert_values(read, values(field), 0)
        assert_values(field, data[name][1].values.T, 0)
    with pytest.raises(ValueError, match="another layout"):
        Writer(path, fields, mode="a", **keywords | {"time_units": "days since 2000-01-01"})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_land_is_missing_and_comes_back(dtype, Writer, path):
    bottom = np.array([[-2.0, -2], [-1.3, -1], [1, 1], [1, 1]])
    grid = Grid((4, 2, 2), extent=(4, 2, 2), bottom=bottom, partial_cells=True, dtype=dtype)
    c, u = noise(grid, CCC), noise(grid, FCC)
    fields = {"c": c, "u": u, "top": c.window(z=1), "map": c.sum("z"), "most": c.max()}
    Writer(path, fields)
    Writer(path, fields).append(0)
    Writer(path, fields, mode="a").append(1)
    data, file = load(path), NetCDFReader(path)
    assert file.grid == grid and sorted(file.names) == sorted(fields)
    np.testing.assert_array_equal(data.c[0].isnull().T, np.asarray(grid.water) == 0)
    assert data.u[0, 1, 0].isnull().values.tolist() == [False, False, False, True]
    for name, field in fields.items():
        np.testing.assert_array_equal(data[name][0].T, field.to_xarray())
        assert values(file.field(name)).tobytes() == values(field).tobytes()
    assert_values(Field(grid, FCC, data.u[1]), values(u), 0)
    data.drop_vars("grid_water").to_netcdf(path.with_name("cut.nc"))
    with pytest.raises(ValueError, match="no longer has the variable 'grid_water'"):
        NetCDFReader(path.with_name("cut.nc")).field("c")


def test_records_are_added_only_to_a_file_with_the_same_land(Writer, path):
    shallow, deep = (Grid((1, 1, 3), extent=(1, 1, 3), bottom=floor) for floor in (-1, -2))
    Writer(path, {"c": Field(shallow, CCC)}).append(0)
    with pytest.raises(ValueError, match="another layout"):
        Writer(path, {"c": Field(deep, CCC)}, mode="a")


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"units": {"d": "m"}}, "units for 'd', which is neither"),
        ({"time_units": "days since yesterday"}, "not like 'days since"),
        ({"time_units": "days since 2000-01-01", "calendar": "lunar"}, "calendar 'lunar'"),
        ({"calendar": "noleap"}, "needs time units"),
    ],
)
def test_bad_units(keywords, words, path):
    with pytest.raises(ValueError, match=words):
        NetCDFWriter(path, {"c": Field(ring(2), CCC)}, **keywords)
    assert not path.exists()


def test_a_restart_passes_over_the_records_after_its_checkpoint(Writer, path, tmp_path):
    run(Writer, tmp_path / "unbroken", range(7))
    run(Writer, path, range(5))
    run(Writer, path, range(2, 7))
    assert contents(path) == contents(tmp_path / "unbroken")


def test_a_restart_that_differs_must_rewind(Writer, path, tmp_path):
    run(Writer, path, range(5))
    before = contents(path)
    for steps, words in [
        ([3], "already has other values at time 0.3.*`rewind`"),
        ([2.5], "records beyond, but none at, time 0.25"),
        ([-1], "records beyond"),
        ([np.nan], "must be finite"),
    ]:
        with pytest.raises(ValueError, match=words):
            run(Writer, path, steps, gain=2)
    assert contents(path) == before
    c = Field(ring(5), CCC)
    Writer(path, {"c": c, "most": c.max()}, mode="a").rewind(0.2)
    for file, steps in [(path, []), (tmp_path / "unbroken", range(3))]:
        run(Writer, file, steps)
        run(Writer, file, [3], gain=2)
    assert contents(path) == contents(tmp_path / "unbroken")


def test_times_may_descend(Writer, path):
    run(Writer, path, [30, 20, 10])
    run(Writer, path, [20, 10, 0])
    assert NetCDFReader(path).times == [3, 2, 1, 0]


ENDLESS = """
import itertools, sys
from fusile import fields as f
c = f.Field(f.Grid(5, x=(0, 5), topology=(f.Periodic, f.Flat, f.Flat)), (f.Center,) * 3)
output = getattr(f, sys.argv[1])(sys.argv[2], {"c": c, "most": c.max()}, mode="a")
for step in itertools.count():
    c.set([step + n for n in range(5)])
    output.append(step / 10)
    print(step, flush=True)
"""


@pytest.mark.cpu
@pytest.mark.parametrize("kills", [1, pytest.param(40, marks=pytest.mark.long)])
def test_a_killed_run_loses_no_finished_record(kills, Writer, tmp_path):
    for kill in range(kills):
        path, unbroken = tmp_path / f"killed{kill}", tmp_path / f"unbroken{kill}"
        command = [sys.executable, "-c", ENDLESS, Writer.__name__, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            finished = [process.stdout.readline() for _ in range(3)]
            time.sleep(kill / 3000)
            process.send_signal(signal.SIGKILL)
            finished += process.stdout.readlines()
        data = load(path)
        assert data.sizes["time"] - len(finished) in (0, 1)
        np.testing.assert_array_equal(data.most, 4 + np.arange(data.sizes["time"]))
        run(Writer, path, range(1, len(finished) + 2))
        run(Writer, unbroken, range(len(finished) + 2))
        assert contents(path) == contents(unbroken)


def test_a_store_survives_a_kill_between_any_two_of_its_files(path, tmp_path):
    run(ZarrWriter, tmp_path / "unbroken", range(3))
    new = contents(tmp_path / "unbroken")
    order = ["time/c/2", "c/c/2/0", "most/c/2", "most/zarr.json", "c/zarr.json", "time/zarr.json"]
    for done in range(len(order) + 1):
        run(ZarrWriter, path := tmp_path / str(done), range(2))
        for name in order[:done]:
            (path / name).parent.mkdir(exist_ok=True)
            (path / name).write_bytes(new[name] if done > 3 else b"cut short")
        (path / "c/.fusile-1.tmp").write_text("{")
        assert load(path).c.shape == (2, 5)
        assert_values(ZarrReader(path).field("most"), 4 + 10 * ZarrReader(path).times[-1])
        run(ZarrWriter, path, range(1, 3))
        assert contents(path) == new


def test_a_store_replaces_nothing_unasked(path):
    c = noise(ring(5), CCC)
    path.mkdir()
    (path / "notes").write_text("mine")
    for mode, words in {
        "x": "already holds data",
        "a": "another layout",
        "w": "not a Zarr",
    }.items():
        with pytest.raises((OSError, ValueError), match=words):
            ZarrWriter(path, {"c": c}, mode=mode)
    with pytest.raises(ValueError, match="not a whole Zarr store"):
        save_zarr(path, {"c": c})
    assert contents(path) == {"notes": b"mine"}
    (path / "notes").unlink()
    for name in ["../c", "zarr.json", "x_face"]:
        with pytest.raises(ValueError, match="be called"):
            save_zarr(path, {name: c})
    save_zarr(path, {"d": c}, units={"d": "K"})
    assert_values(c, load(path).d, 0)
    first = ZarrWriter(path, {"c": c}, mode="w")
    first.append(1)
    with pytest.raises(OSError, match="has records, which saving would erase"):
        save_zarr(path, {"c": c})
    stretched = Field(Grid(5, x=[0, 1, 2, 3, 4.5, 5], topology=c.grid.topology), CCC)
    for fields in [{"d": c}, {"c": c, "d": c}, {"c": stretched}]:
        with pytest.raises(ValueError, match="another layout"):
            ZarrWriter(path, fields, mode="a")
    ZarrWriter(path, {"c": c}, mode="w")
    with pytest.raises(OSError, match="replaced or removed"):
        first.append(2)
    assert os.listdir(path.parent) == ["run"]


@pytest.mark.long
def test_a_record_of_several_chunks(path):
    c = noise(Grid((700, 600, 5), extent=(1, 1, 1)), CCC)
    for _ in range(2):
        ZarrWriter(path, {"c": c}, mode="a").append(1)
    assert load(path).c.encoding["chunks"] == (1, 5, 150, 175)
    assert_values(c, load(path).c[0].values.T, 0)
