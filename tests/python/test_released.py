"""What each release stored still opens whole. `released` has a folder for each, by its commit."""

import pickle
from pathlib import Path

import fusile
import numpy as np
import pytest
from fusile.fields import Center, Face, NetCDFReader, NetCDFWriter, dz

DTYPES = ["bool", "int8", "uint16", "int64", "float16", "float32", "float64", "complex128"]
VALUES = np.arange(24.0).reshape(4, 3, 2)
FACES = (Face, Center, Center)


@pytest.fixture(
    params=sorted(Path(__file__).with_name("released").glob("*/")), ids=lambda x: x.name
)
def release(request):
    return request.param


def test_pickled_arrays(release):
    arrays = pickle.loads((release / "arrays.pickle").read_bytes())
    for name in DTYPES:
        np.testing.assert_array_equal(np.array(arrays[name]), VALUES.astype(name), strict=True)
    np.testing.assert_array_equal(arrays["columns"], VALUES.T)
    assert arrays["scalar"] == 276 and arrays["dtype"] == fusile.float32


def test_a_pickled_field(release):
    field = pickle.loads((release / "field.pickle").read_bytes())
    np.testing.assert_array_equal(field.values, VALUES)
    assert field.location == FACES and dz(field).values[0, 0, -1] == 5


def test_a_netcdf_file(release):
    file = NetCDFReader(release / "fields.nc")
    assert file.times == [0.5, 1.5] and file.field("u").location == FACES
    np.testing.assert_array_equal(file.field("u", record=-1).values, 2 * VALUES)


def test_a_run_can_go_on_in_its_netcdf_file(release, tmp_path):
    path = tmp_path / "fields.nc"
    path.write_bytes((release / "fields.nc").read_bytes())
    NetCDFWriter(path, {"u": NetCDFReader(path).field("u") + 1}, mode="a").append(2.5)
    assert NetCDFReader(path).times == [0.5, 1.5, 2.5]
    np.testing.assert_array_equal(NetCDFReader(path).field("u").values, 2 * VALUES + 1)
