"""NetCDF files come back as they were written, and are what xarray and xgcm expect."""

import pickle

import numpy as np
import pytest
from fusile import fields
from fusile.fields import (
    Field,
    Flat,
    Grid,
    NetCDFReader,
    NetCDFWriter,
    Value,
    average,
    dz,
    laplacian,
    save_netcdf,
)

from .common import CCC, CCF, CFC, B, P, assert_values, noise, values, velocity

xarray = pytest.importorskip("xarray")
pytestmark = pytest.mark.heavy

BOX = ((4, 3, 3), [0, 1, 2, 4, 5], (0, 0.7), [0, 1, 3, 7])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fields.nc"


def sample(grid):
    u, v, w = velocity(grid)
    return {
        "u": u,
        "v": v,
        "w": w,
        "mean": average(u, "xy"),
        "top": dz(w).window(z=2),
        "most": w.max(),
    }


@pytest.mark.parametrize(
    "make",
    [
        lambda: Grid(*BOX),
        lambda: Grid((4, 3), x=(0, 1), z=(-1, 0), topology=(B, Flat, P), dtype="float32"),
        lambda: Grid.latitude_longitude((4, 3, 3), (0, 360), (-30, 60), (-9, 0), radius=2),
    ],
)
def test_a_round_trip(make, path):
    written = sample(make())
    save_netcdf(path, written)
    file, theirs = NetCDFReader(path), xarray.load_dataset(path)
    assert (file.grid, file.names, file.times) == (make(), list(written), [])
    ours = fields.to_xarray(written)
    for name, field in written.items():
        read = file.field(name)
        assert (read.name, read.location, read.indices) == (name, field.location, field.indices)
        assert_values(read, values(field), 0)
        xarray.testing.assert_equal(theirs[name].T, ours[name])
    assert all(ours[name].attrs == theirs[name].attrs for name in theirs.coords)


def test_records_are_readable_as_they_are_added(path):
    xgcm = pytest.importorskip("xgcm")
    w = noise(Grid(*BOX), CCF)
    first, output = values(w), NetCDFWriter(path, {"w": w, "slope": dz(w)})
    file = NetCDFReader(path)
    assert file.times == []
    for step in range(3):
        output.append(step / 2)
        assert file.times == [0, 0.5, 1][: step + 1]
        w.set(2 * w)
    assert_values(file.field("w", 1), 2 * first, 0)
    assert_values(file.field("w"), 4 * first, 0)
    data = xarray.load_dataset(path)
    assert data.w.dims == ("time", "z_face", "y_center", "x_center")
    grid = xgcm.Grid(data)
    assert grid.axes["X"].coords == {"center": "x_center", "left": "x_face"}
    np.testing.assert_allclose(
        grid.diff(data.w, "Z") / np.reshape([1, 2, 4], (3, 1, 1)), data.slope
    )
    with pytest.raises(IndexError, match="has 3 records, so none is number 3"):
        file.field("w", 3)


def test_a_file_that_xarray_has_changed(path):
    v = noise(Grid(*BOX), CFC)
    save_netcdf(path, {"v": v})
    data = xarray.load_dataset(path)
    data["turned"] = data.v.transpose("y_face", "x_center", "z_center").where(data.v > 0)
    packed = {"v": {"dtype": "int16", "scale_factor": 0.001, "_FillValue": -9999}}
    data.to_netcdf(path, format="NETCDF3_64BIT", encoding=packed)
    assert_values(NetCDFReader(path).field("v"), values(v), 1e-3)
    assert_values(NetCDFReader(path).field("turned"), np.where(values(v) > 0, values(v), np.nan), 0)
    data.isel({name: slice(None, None, -1) for name in data.dims}).to_netcdf(path)
    assert_values(NetCDFReader(path).field("v"), values(v), 0)
    data.isel(x_center=slice(1, 3)).to_netcdf(path)
    assert NetCDFReader(path).field("v").indices[0] == range(1, 3)
    with pytest.raises(ValueError, match="along x: it has none at 0.5"):
        NetCDFReader(path).field("v", grid=v.grid)
    for changed in [{"y_face": slice(2)}, {"z_face": slice(3)}, {"x_center": [0, 2]}]:
        data.isel(changed).to_netcdf(path)
        with pytest.raises(ValueError, match="are not the grid's|no longer has all the faces"):
            NetCDFReader(path).field("v")


def test_packed_times_and_coordinates_are_unpacked(path):
    grid = Grid((4, 3, 3), [0, 0.1, 0.2, 0.4, 0.7], (0, 0.6), [0, 1, 3, 7])
    c = noise(grid, CCC)
    NetCDFWriter(path, {"c": c}).append(3600)
    data = xarray.load_dataset(path)
    packed = {
        name: {"dtype": "i2", "scale_factor": 0.05, "_FillValue": -99} for name in data.coords
    }
    packed["time"] |= {"scale_factor": 60.0, "add_offset": 600.0}
    data.to_netcdf(path, format="NETCDF3_64BIT", encoding=packed)
    assert NetCDFReader(path).times == [3600]
    assert_values(dz(NetCDFReader(path).field("c")), values(dz(c)))


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"])
def test_cells_that_were_never_written_are_nan(dtype, path):
    netCDF4 = pytest.importorskip("netCDF4")
    save_netcdf(path, {"c": noise(Grid(*BOX), CCC)})
    xarray.load_dataset(path).to_netcdf(path, format="NETCDF3_64BIT_DATA", engine="netcdf4")
    default = netCDF4.default_fillvals[dtype]
    with netCDF4.Dataset(path, "a") as data:
        data.createVariable("plain", dtype, ["z_center"])[1] = 5
        data.createVariable("own", dtype, ["z_center"], fill_value=7)[1] = default
        scaled = data.createVariable("scaled", dtype, ["z_center"])
        scaled.scale_factor = 0.5
        scaled[1] = 5
    for name, middle in {"plain": 5, "own": float(default), "scaled": 5}.items():
        assert_values(NetCDFReader(path).field(name), [np.nan, middle, np.nan], 0)


def test_bad_files_and_names(path):
    c = noise(Grid(*BOX), CCC)
    with pytest.raises(OSError, match="fields.nc"):
        NetCDFReader(path)
    save_netcdf(path, {"c": c})
    whole = path.read_bytes()
    with pytest.raises(ValueError, match=r"has no field 'd', only \[\"c\"\]"):
        NetCDFReader(path).field("d")
    for name in ["x_face", "", "a/b"]:
        with pytest.raises(ValueError, match="fields.nc"):
            save_netcdf(path, {name: c})
    assert path.read_bytes() == whole
    for damaged in [
        b"",
        b"\x89HDF\r\n\x1a\n" + whole,
        *(whole[:n] for n in range(4, len(whole), 61)),
    ]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="fields.nc"):
            NetCDFReader(path).field("c")
    xarray.Dataset(attrs={"fusile_fields_format": 2}).to_netcdf(path)
    with pytest.raises(ValueError, match="has format 2, which needs a later version"):
        NetCDFReader(path)


@pytest.mark.parametrize("grid", [Grid(*BOX), Grid.latitude_longitude((4, 3), (0, 360), (0, 60))])
def test_grids_and_stored_fields_can_be_pickled(grid):
    walls = {"north": Value(2)} if grid.radius else {"top": Value(2)}
    c = Field(grid, CCC, noise(grid, CCC), name="c", boundary=walls)
    restored = pickle.loads(pickle.dumps(c))
    assert (restored.grid, restored.name) == (grid, "c")
    assert_values(laplacian(restored), values(laplacian(c)), 0)
    with pytest.raises(TypeError, match="only a stored field"):
        pickle.dumps(c + 1)


def test_the_first_format_still_opens():
    file = NetCDFReader(__file__.replace("test_files.py", "format_1.nc"))
    assert (file.grid, file.times) == (Grid(*BOX), [0.25])
    assert_values(file.field("w") - (lambda x, y, z: x + 10 * y + 100 * z), 0)
