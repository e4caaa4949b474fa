"""Writing a NetCDF file loses nothing that was there."""

import contextlib
import os
import resource

import numpy as np
import pytest
from fusile.fields import Field, Formula, Grid, Metric, NetCDFReader, NetCDFWriter, save_netcdf

from .common import CCC, FCC, assert_values, noise, ring, values

netCDF4 = pytest.importorskip("netCDF4")
pytestmark = pytest.mark.heavy


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.nc"


@pytest.fixture
def c():
    return noise(ring(500), CCC)


@contextlib.contextmanager
def fails_past(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="run.nc.*too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("write", [save_netcdf, lambda *given: NetCDFWriter(*given, mode="w")])
def test_a_failed_save_leaves_the_old_file(write, path, c):
    save_netcdf(path, {"c": c})
    old = path.read_bytes()
    with fails_past(len(old) // 2):
        write(path, {"d": c})
    assert path.read_bytes() == old and os.listdir(path.parent) == ["run.nc"]


def test_saving_respects_links_permissions_and_devices(path, c):
    target = path.with_name("target.nc")
    save_netcdf(target, {"c": c})
    target.chmod(0o640)
    path.symlink_to(target)
    save_netcdf(path, {"d": c})
    assert path.is_symlink() and NetCDFReader(target).names == ["d"]
    assert target.stat().st_mode & 0o777 == 0o640
    target.chmod(0o440)
    with pytest.raises(OSError, match="read-only"):
        save_netcdf(path, {"e": c})
    reading, writing = os.pipe()
    with open(reading, "rb") as source, open(writing, "wb"):
        save_netcdf(f"/dev/fd/{writing}", {"d": c})
        assert source.read(target.stat().st_size) == target.read_bytes()


def test_a_failed_append_leaves_the_earlier_records(path, c):
    output = NetCDFWriter(path, {"c": c})
    output.append(1)
    old = path.read_bytes()
    with fails_past(len(old) + 100):
        output.append(2)
    assert path.read_bytes() == old
    output.append(3)
    assert NetCDFReader(path).times == [1, 3]
    assert_values(NetCDFReader(path).field("c"), values(c), 0)


def test_a_restart_keeps_the_earlier_records_unless_asked(path, c):
    NetCDFWriter(path, {"never written": c})
    NetCDFWriter(path, {"c": c}).append(1)
    with pytest.raises(OSError, match='already holds data.*mode="a".*mode="w"'):
        NetCDFWriter(path, {"c": c})
    with pytest.raises(OSError, match="has records, which saving would erase"):
        save_netcdf(path, {"c": c})
    with open(path, "ab") as file:
        file.write(b"the start of a record, left by a crash")
    NetCDFWriter(path, {"c": 2 * c}, mode="a").append(2)
    with netCDF4.Dataset(path) as data:
        assert data["time"][:].tolist() == [1, 2]
        np.testing.assert_array_equal(data["c"][:], np.outer([1, 2], values(c)))
    NetCDFWriter(path, {"c": c}, mode="w").append(3)
    assert NetCDFReader(path).times == [3]


def test_a_first_run_may_ask_to_append(path, c):
    NetCDFWriter(path, {"c": c}, mode="a").append(1)
    assert NetCDFReader(path).times == [1]
    with pytest.raises(ValueError, match="mode is 'x', 'a' or 'w', not 'r'"):
        NetCDFWriter(path, {"c": c}, mode="r")


def test_records_are_added_only_to_a_file_that_matches(path, c):
    NetCDFWriter(path, {"c": c}).append(1)
    old = path.read_bytes()
    stretched = Grid(500, x=(0, 1), topology=c.grid.topology)
    for fields in [{"d": c}, {"c": c, "d": c}, {"c": c.at(FCC)}, {"c": Field(stretched, CCC)}]:
        with pytest.raises(ValueError, match="another layout"):
            NetCDFWriter(path, fields, mode="a")
    assert path.read_bytes() == old
    path.write_bytes(old[:-1])
    with pytest.raises(ValueError, match="counts 1 records, but holds 0"):
        NetCDFWriter(path, {"c": c}, mode="a")


@pytest.mark.parametrize("mode", ["x", "a"])
def test_a_writer_spares_other_files(mode, path, c):
    save_netcdf(path, {"c": c})
    for old in [path.read_bytes(), b"notes", b"\x89HDF\r\n\x1a\n"]:
        path.write_bytes(old)
        with pytest.raises((OSError, ValueError), match="already holds data|another layout"):
            NetCDFWriter(path, {"c": c}, mode=mode)
        assert path.read_bytes() == old


def test_a_writer_notices_what_others_do_to_its_file(path, c):
    first = NetCDFWriter(path, {"c": c})
    first.append(1)
    NetCDFWriter(path, {"c": c}, mode="a").append(2)
    first.append(3)
    with netCDF4.Dataset(path, "a") as data:
        data.title = "This moves the records."
    with pytest.raises(ValueError, match="edited since"):
        first.append(4)
    assert NetCDFReader(path).times == [1, 2, 3]
    NetCDFWriter(path, {"c": c}, mode="w")
    with pytest.raises(OSError, match="replaced or removed"):
        first.append(5)


def heights(levels):
    """8 MiB for each level, of which nothing is stored."""
    return Formula(Metric.K).at(Grid((1024, 1024, levels), extent=(1, 1, 1)), CCC)


@pytest.mark.parametrize(("levels", "form"), [(511, "OFFSET"), (512, "DATA")])
def test_a_field_of_4_gib_takes_the_form_with_64_bit_sizes(levels, form, path):
    NetCDFWriter(path, {"a": heights(levels), "b": heights(levels)})
    with netCDF4.Dataset(path) as data:
        assert (data.data_model, data["b"].shape) == (
            f"NETCDF3_64BIT_{form}",
            (0, levels, 1024, 1024),
        )
    assert NetCDFReader(path).names == ["a", "b"]


@pytest.mark.long
@pytest.mark.cpu
def test_a_record_of_4_gib(path):
    fields = {"k": heights(512), "top": heights(512).window(z=511)}
    NetCDFWriter(path, fields).append(1)
    NetCDFWriter(path, fields, mode="a").append(2)
    with netCDF4.Dataset(path) as data:
        assert data["time"][:].tolist() == [1, 2]
        np.testing.assert_array_equal(data["k"][1, :, -1, -1], np.arange(512))
    assert_values(NetCDFReader(path).field("top"), 511, 0)
    path.unlink()
