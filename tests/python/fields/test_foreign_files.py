"""Other programs' files, and xarray's arrays, land on the right points or are refused."""

import itertools

import numpy as np
import pytest
from fusile.fields import (
    Field,
    Flat,
    Grid,
    NetCDFReader,
    Value,
    ZarrReader,
    dz,
    from_arrays,
)

from .common import CCC, FCC, B, C, F, P, assert_values, values

xarray = pytest.importorskip("xarray")
netCDF4 = pytest.importorskip("netCDF4")
pytestmark = pytest.mark.heavy

GLOBE = Grid.latitude_longitude(
    (6, 6, 6), (0, 360), (-90, 90), [-210, -150, -100, -60, -30, -10, 0]
)
LON, LAT, DEPTH = np.arange(30.0, 360, 60), np.arange(-75.0, 90, 30), [5.0, 20, 45, 80, 125, 180]


def truth(x, y, z):
    return x % 360 + 1e3 * y + 1e5 * z


def ocean(lon=LON, lat=LAT, depth=DEPTH):
    axes = {"depth": np.asarray(depth), "lat": np.asarray(lat), "lon": np.asarray(lon)}
    z, y, x = np.meshgrid(*axes.values(), indexing="ij")
    return xarray.DataArray(truth(x, y, -z), axes, name="t")


def assert_true(field, grid=GLOBE, location=CCC):
    assert (field.grid, field.location) == (grid, location)
    np.testing.assert_allclose(values(field), values(Field(grid, location, truth)), rtol=1e-12)


@pytest.fixture
def saved(tmp_path):
    paths = (tmp_path / f"{n}.nc" for n in itertools.count())

    def save(data, **keywords):
        data.to_netcdf(path := next(paths), **keywords)
        return NetCDFReader(path)

    return save


@pytest.fixture(params=["file", "array"])
def placed(request, saved):
    if request.param == "file":
        return lambda data, grid=GLOBE, location=CCC: saved(data).field("t", grid=grid)
    return lambda data, grid=GLOBE, location=CCC: Field(grid, location, data)


def described(data, **attributes):
    """With names that say nothing, so that only the attributes can."""
    for name, own in attributes.items():
        data = data.assign_coords({name: data[name].assign_attrs(own)})
    return data.rename(lon="a", lat="b", depth="c")


def with_two_dimensional_coordinates(data):
    lat, lon = (x.values for x in xarray.broadcast(data.lat, data.lon))
    data = data.rename(lon="i", lat="j").assign_coords(i=range(6), j=range(6))
    return data.assign_coords(nav_lon=(("j", "i"), lon), nav_lat=(("j", "i"), lat))


FORMS = {
    "as models write it": ocean,
    "transposed": lambda: ocean().transpose("lat", "lon", "depth"),
    "descending": lambda: ocean(LON[::-1], LAT[::-1], DEPTH[::-1]),
    "from -180": lambda: ocean(LON - 180),
    "rolled": lambda: ocean(np.roll(LON, 2)),
    "shuffled": lambda: ocean(lat=LAT[[2, 0, 5, 1, 4, 3]]),
    "with a cyclic column": lambda: ocean([*LON, 390]),
    "deeper": lambda: ocean(depth=[*DEPTH, 400, 900]),
    "with single dimensions": lambda: ocean().expand_dims(["time", "member"], [0, 2]),
    "with heights": lambda: ocean().assign_coords(depth=-ocean().depth),
    "in capitals": lambda: ocean().rename(lon="LONGITUDE", lat="Lat_t", depth="DEPTH1_6"),
    "with units": lambda: described(
        ocean(),
        lon={"units": "degreeE"},
        lat={"units": "degrees_north"},
        depth={"positive": "DOWN"},
    ),
    "with standard names": lambda: described(
        ocean(),
        lon={"axis": "X"},
        lat={"standard_name": "latitude"},
        depth={"standard_name": "depth"},
    ),
    "with long names": lambda: described(
        ocean(),
        lon={"long_name": "Longitude"},
        lat={"long_name": "latitude", "units": "degrees"},
        depth={"long_name": "Depth"},
    ),
    "with auxiliary coordinates": lambda: ocean().swap_dims(lon="a", lat="b", depth="c"),
    "with 2-D coordinates": lambda: with_two_dimensional_coordinates(ocean()),
    "with no coordinates": lambda: ocean(depth=DEPTH[::-1]).drop_vars(["lon", "lat", "depth"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_field(form, placed):
    assert_true(placed(FORMS[form]()))


def test_every_order_of_a_cube(placed):
    for order in itertools.permutations(["lon", "lat", "depth"]):
        assert_true(placed(ocean().transpose(*order)))


def test_a_region_across_the_seam_and_faces(placed):
    region = Grid.latitude_longitude((3, 2, 2), (-120, 60), (0, 60), [-60, -30, -10])
    assert_true(placed(ocean(), region), region)
    assert_true(placed(ocean(LON + 30), location=FCC), location=FCC)


def test_single_precision_on_a_fine_grid(placed):
    grid = Grid.latitude_longitude(50, (300, 300.05))
    lon = np.asarray(grid.nodes("x", C), "f4")
    assert_values(
        placed(xarray.DataArray(np.arange(50.0), {"lon": lon}, name="t"), grid), range(50)
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: ocean(LON + 1), "along x: it has none at 30. Its points are 6: 31, 91 ... 331"),
        (lambda: ocean(lat=LAT[1:]), "none at -75.* The grid's centres are 6: -75, -45 ... 75"),
        (lambda: ocean(np.arange(10, 360, 20)), "more between 30 and 90"),
        (lambda: ocean(depth=[1, 2]), "-2, -1 ... -1, as it is positive down"),
        (lambda: ocean(lat=[*LAT, 15]), "more than one point at y = 15"),
        (lambda: ocean(lat=[*LAT, np.nan]), "'lat' has no value at index 6"),
        (lambda: ocean(LON[1:]).drop_vars("lon"), "'lon' has 5 points and no coordinate"),
        (lambda: ocean().rename(lat="row"), "cannot tell which axis the dimension 'row'"),
        (lambda: ocean().rename(lat="x"), "'x' and 'lon' both lie along x"),
        (
            lambda: described(ocean(), lon={"axis": "Y", "units": "degrees_east"}),
            'ambiguous: axis = "y" and units = "degrees_east"',
        ),
        (
            lambda: with_two_dimensional_coordinates(ocean()).pipe(
                lambda x: x.assign_coords(nav_lon=x.nav_lon + x.j)
            ),
            "not on lines of longitude and latitude, since 'nav_lon'",
        ),
    ],
)
def test_other_points_are_refused(data, words, placed):
    with pytest.raises(ValueError, match=words):
        placed(data())


def test_a_data_array_wherever_an_operand_is():
    data = ocean().transpose("lat", "depth", "lon")
    c = Field(GLOBE, CCC, boundary={"top": Value(data.isel(depth=[0]))})
    assert_values(dz(c).window(z=6), values(Field(GLOBE, CCC, data))[:, :, -1] / 5)
    assert_true(c + data)
    assert_true(np.add(data, c))
    assert float((c + 1).sum(where=data.lat > 60)) == 36
    c.window(y=range(2, 4)).set(data)
    assert_values(c.window(y=3) - truth, 0)
    c.set(data.isel(depth=1))
    assert_values(c - (lambda x, y, z: truth(x, y, -20)), 0)
    assert_values(Field(GLOBE, CCC, xarray.DataArray(data.values)), data.values)
    floor = xarray.DataArray([[-2, -1], [0, 0]], {"y": [1.5, 0.5], "x": [0.5, 1.5]})
    beach = Grid((2, 2, 2), extent=(2, 2, 2), bottom=floor)
    assert beach.water.sum(axis=2).tolist() == [[0, 2], [0, 1]]
    with pytest.raises(ValueError, match="'lon' has the grid's centres along x, but its faces"):
        Field(GLOBE, FCC, data)
    with pytest.raises(ValueError, match="'time' has 2 times"):
        c.set(data.expand_dims(time=2))
    with pytest.raises(ValueError, match="6 points along z, where one value is needed"):
        Field(GLOBE, CCC, boundary={"top": Value(data)})
    with pytest.raises(TypeError, match="transpose it"):
        values(from_arrays(lambda _: data, GLOBE, CCC, c))


@pytest.mark.parametrize(
    "form", sorted(FORMS.keys() - {"with no coordinates", "with standard names"})
)
def test_coordinates_define_a_sphere(form, saved):
    field = saved(FORMS[form]()).field("t")
    assert field.grid.radius == GLOBE.radius and field.grid.topology == (P, B, B)
    assert_true(field, field.grid, (C, C, field.location[2]))


def test_the_cells_that_coordinates_imply(saved):
    def implied(axis, **coordinates):
        field = saved(ocean(**coordinates)).field("t")
        return field.location["xyz".index(axis)], field.grid.nodes(axis, F).tolist()

    assert saved(ocean()).grid == GLOBE
    assert implied("y", lat=[90, 0, -90]) == (F, [-90, 0, 90])
    assert implied("y", lat=[-10, 0, 30]) == (F, [-10, 0, 30])
    assert implied("z", depth=[0, 10, 20]) == (F, [-20, -10, 0])
    assert implied("x", lon=[5, 345, 355]) == (C, [-20, -10, 0, 10])
    assert implied("x", lon=[165, 175, -175]) == (C, [160, 170, 180, 190])
    tenths = saved(ocean(np.arange(-179.95, 180, 0.1).astype("f4"), [0, 1], [5]))
    assert tenths.grid == Grid.latitude_longitude((3600, 2), (-180, 180), (-0.5, 1.5))
    seam = saved(ocean(np.float32([359.85, 359.95, 0.05]), [0, 1], [5]))
    assert seam.grid == Grid.latitude_longitude((3, 2), (-0.2, 0.1), (-0.5, 1.5))
    box = saved(xarray.DataArray(np.ones((2, 3)), {"y": [1, 3], "x": [5, 6, 7]}, name="t"))
    assert box.grid == Grid((3, 2), x=(4.5, 7.5), y=(0, 4), topology=(B, B, Flat))
    with pytest.raises(ValueError, match="'lon' has no coordinate to make a grid from"):
        saved(ocean().drop_vars("lon")).field("t")


def test_bounds_give_the_cells(saved):
    data = ocean(depth=[0, 10, 30]).to_dataset()
    data["edges"] = (("depth", "two"), [[0, 5], [5, 20], [20, 50]])
    data.depth.attrs["bounds"] = "edges"
    file = saved(data)
    grid = Grid.latitude_longitude((6, 6, 3), (0, 360), (-90, 90), [-50, -20, -5, 0])
    assert (file.names, file.grid, file.field("t").location) == (["t"], grid, CCC)
    assert_values(file.field("t", grid=grid), data.t.values[::-1].T)


def test_variables_share_a_grid_where_they_can(saved):
    data = {"top": ocean().isel(depth=0, drop=True), "t": ocean()}
    data |= {"u": ocean(LON + 30).rename(lon="lon_u"), "other": ocean(LON + 1).rename(lon="lon2")}
    file = saved(xarray.Dataset(data))
    assert_true(file.field("u"), location=FCC)
    assert file.field("top").location == (C, C, None) and file.field("other").grid != GLOBE
    assert_values((file.field("t") - file.field("top")).window(z=5), 0)


def test_choosing_among_dimensions(saved):
    members = xarray.concat([0 * ocean(), ocean()], "member").rename(lat="row")
    file = saved(members)
    assert_true(file.field("t", grid=GLOBE, dimensions={"member": -1, "row": "y"}))
    level = file.field("t", grid=GLOBE, dimensions={"member": 1, "row": "y", "depth": 2})
    assert_values(level - (lambda x, y: truth(x, y, -45)), 0)
    assert_true(saved(ocean().rename(depth="Z")).field("t", dimensions={"Z": "-z"}))
    with pytest.raises(IndexError, match="has 2 points, so none is number 2"):
        file.field("t", dimensions={"member": 2})
    with pytest.raises(ValueError, match="has no dimension 'lat', only"):
        file.field("t", dimensions={"lat": "y"})
    with pytest.raises(ValueError, match="6 points along z, where the grid is flat"):
        saved(ocean()).field("t", grid=Grid.latitude_longitude((6, 6), (0, 360), (-90, 90)))


@pytest.mark.parametrize(
    ("form", "storage"),
    [
        ("NETCDF3_CLASSIC", {}),
        ("NETCDF3_64BIT_DATA", {}),
        ("NETCDF4_CLASSIC", {"compression": "zlib", "chunksizes": (1, 4, 5, 2)}),
        (
            "NETCDF4",
            {"compression": "zlib", "fletcher32": True, "endian": "big", "datatype": ">i2"},
        ),
        ("NETCDF4", {"compression": "zstd", "chunksizes": (2, 3, 3, 3)}),
    ],
)
def test_packed_and_compressed_records(form, storage, tmp_path):
    packed = np.arange(216).reshape(6, 6, 6)
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=form) as root:
        if storage.get("compression") == "zstd" and not root.has_zstd_filter():
            pytest.skip("this netCDF4 cannot write Zstandard")
        data = root.createGroup("sea") if form == "NETCDF4" else root
        for name, points in {"when": [0, 59], "depth": DEPTH, "lat": LAT, "lon": LON}.items():
            root.createDimension(name, None if name == "when" else 6)
            root.createVariable(name, "f4", [name])[:] = points
        root["when"].setncatts({"units": "days since 1990-1-1 06:00:00Z", "calendar": "360_day"})
        t = data.createVariable(
            "t", dimensions=list(root.dimensions), **{"datatype": "i2"} | storage
        )
        t[1, :5] = packed[:5]
        t.setncatts({"scale_factor": 0.5, "add_offset": 300.0, "missing_value": np.int16(7)})
        t.setncatts({"units": "K", "valid_range": np.float32([250, 450])})
    file = NetCDFReader(tmp_path / "a.nc")
    (name,) = file.names
    assert (name.removeprefix("sea/"), file.units(name), file.times) == ("t", "K", [0, 59])
    assert file.dates == ["1990-01-01T06:00:00", "1990-02-30T06:00:00"]
    expected = np.where((packed == 7) | (packed >= 180), np.nan, 300 + packed / 2)
    assert_values(file.field(name, grid=GLOBE), expected[::-1].T, 0)
    assert np.isnan(values(file.field(name, 0))).all()


def test_only_the_part_that_is_needed_is_read(tmp_path):
    """The whole variable would take 8 TB."""
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as data:
        for name in "zyx":
            data.createDimension(name, 10_000)
            data.createVariable(name, "f8", [name])[:] = np.arange(10_000) + 0.5
        data.createVariable("t", "f8", list("zyx"), chunksizes=(4, 4, 4))[7:9, 7:9, 7:9] = 3
    grid = Grid((2, 2, 2), (7, 9), (7, 9), (7, 9))
    assert_values(NetCDFReader(tmp_path / "a.nc").field("t", grid=grid), 3, 0)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize("packing", [{}, {"dtype": "i4", "scale_factor": 0.5}])
def test_a_store_from_xarray(zarr_format, packing, tmp_path):
    pytest.importorskip("zarr")
    data = FORMS["descending"]().where(lambda x: x.lat < 60).to_dataset()
    codecs = {"compressors": [{"id": "zlib", "level": 1}]} if zarr_format == 2 else {}
    encoding = {name: dict(codecs) for name in data.variables}
    encoding["t"] |= {"chunks": (4, 4, 4), "_FillValue": -999, **packing}
    data.to_zarr(tmp_path / "a", zarr_format=zarr_format, encoding=encoding)
    expected = values(Field(GLOBE, CCC, truth)).copy()
    expected[:, -1] = np.nan
    assert_values(ZarrReader(tmp_path / "a").field("t", grid=GLOBE), expected, 0)
