"""Scalars and dtypes are NumPy's own, and arrays pass for NumPy's."""

import copy
import numbers
import pickle
import resource
import signal

import fusile
import numpy as np
import pytest
from fusile._testing import lazy_scalars
from support import NUMPY_DTYPES, assert_same, computed, counting

cpu = pytest.mark.cpu
KEPT_BYTES = bytes(16)


@pytest.mark.parametrize("name", NUMPY_DTYPES)
def test_dtypes_are_numpys(name):
    assert getattr(fusile, name) is getattr(np, name)
    assert fusile.zeros(1, name).dtype is np.dtype(name) and fusile.dtype is np.dtype


@cpu
@pytest.mark.parametrize("dtype", [*NUMPY_DTYPES, "bfloat16"])
@pytest.mark.parametrize(
    "scalar",
    [
        "x[3]",
        "x.max()",
        "next(iter(x))",
        "x[3, ...][()]",
        "x[x != 0].min()",
        "xp.maximum(x[1], x[2])",
    ],
)
def test_scalars_are_numpys(scalar, dtype):
    source = np.arange(100).astype(dtype)
    got, want = (
        eval(scalar, {"xp": fusile, "x": computed(source)}),
        eval(scalar, {"xp": np, "x": source}),
    )
    assert type(got) is type(want) and got == want


def test_a_scalar_on_a_gpu_stays_pending_and_answers_as_numpys():
    with counting() as work:
        total = fusile.arange(100.0, device="sim:sm_80").sum()
    assert work.launches == 0 and type(total) is fusile.Array
    assert isinstance(total, float) and isinstance(total, numbers.Real) and fusile.isscalar(total)
    assert repr(total) == "np.float64(4950.0)" and round(total / 7, 1) == 707.1
    with pytest.raises(BufferError, match="item"):
        memoryview(total)


def test_a_pending_bfloat16_meets_a_computed_one():
    five = fusile.bfloat16(5)
    with lazy_scalars():
        two = fusile.full(40, 2, "bfloat16").max()
        assert [float(x) for x in (five - two, five * two, two < five)] == [3, 10, 1]


def test_a_scalar_that_no_integer_can_hold_is_refused():
    counts = fusile.zeros(20, "int8")
    for key in [0, slice(3), ...]:
        with pytest.raises(ValueError, match="NaN"):
            counts[key] = fusile.asarray([fusile.nan, 1]).mean()
        with pytest.raises(OverflowError):
            counts[key] = fusile.asarray([100, 200]).sum()
    counts[1] = fusile.asarray([2.5, 3]).mean()
    assert counts.sum() == 2


def test_limits_have_their_dtype_and_are_floats():
    x = fusile.asarray([0, 0.5], "float32")
    assert_same(x / (x + fusile.finfo(float).tiny), np.array([0.0, 1]))
    limits = fusile.finfo(x)
    assert 1 + limits.eps / 2 == 1 and isinstance(limits.eps, float) and limits == np.finfo("f")
    assert pickle.loads(pickle.dumps(limits)).max == np.finfo("f").max
    assert fusile.iinfo(x.astype("int8")).max == 127


def test_operators_follow_numpy_where_its_functions_differ():
    flags = fusile.asarray([True, False])
    assert_same(flags**2, np.int8([1, 0]))
    with pytest.raises(ValueError, match="negative"):
        2 ** fusile.asarray([1, -1])


@cpu
def test_what_fusile_cannot_hold_is_numpys():
    assert fusile.array([1, 2**70 + 1]).tolist() == [1, 2**70 + 1]
    assert fusile.array(b"ab").shape == () and fusile.zeros((1,) * 2, ">f8").dtype == ">f8"
    assert fusile.asarray(np.zeros((1,) * 40)).ndim == 40
    assert isinstance(fusile.array(["a"]), fusile.ndarray)
    x = fusile.zeros(2)
    x[:] = np.array([1, 2], object)
    assert (x == "one").tolist() == [False, False] and x.tolist() == [1, 2]


def test_classes():
    class Tagged(fusile.ndarray):
        def __new__(cls, tag):
            made = fusile.ndarray.__new__(cls, 2)
            made.tag = tag
            return made

    x = fusile.ones(2, device="cpu")
    assert isinstance(x, np.ndarray) and type(x) is fusile.ndarray is type(fusile.ndarray(2))
    assert type(x.view(Tagged)) is Tagged and Tagged("a").tag == "a"
    assert issubclass(Tagged, fusile.ndarray) and not isinstance(x.sum(), fusile.ndarray)
    assert type(x.view(fusile.ndarray)) is type(copy.copy(x)) is fusile.ndarray


def test_an_object_may_make_its_array_with_fusile():
    class Wrapper:
        make, product = fusile.array, fusile.matmul

        def __array__(self, dtype=None, copy=None):
            return self.make([0, 1, 2])

    assert Wrapper().product(Wrapper(), [3, 4, 5]) == 14


def test_setting_the_shape_changes_that_array_alone():
    x = fusile.zeros((2, 3))
    view, turned = x[...], x.T
    x.shape = 6
    x[4] = 1
    assert view.tolist() == [[0, 0, 0], [0, 1, 0]] and x.ndim == 1
    with pytest.raises(AttributeError, match="reshape"):
        turned.shape = 6
    chosen = x[x < 1]
    chosen.shape = (5, 1)
    assert (chosen + 1).shape == (5, 1)


def test_flags():
    x = fusile.zeros((2, 3))
    earlier = x[0]
    x.setflags(write=False)
    with pytest.raises(ValueError, match="read-only"):
        x[1][0] = 1
    earlier[0] = 1
    x.flags.writeable = True
    x += 1
    assert x.sum() == 7 and repr(x.T.flags) == repr(np.zeros((2, 3)).T.flags)
    assert x.flags["A"] and x.T.flags.fortran and x.flags.num == np.zeros((2, 3)).flags.num
    with pytest.raises(ValueError, match="WRITEABLE"):
        fusile.frombuffer(KEPT_BYTES).setflags(write=True)


def test_a_views_base_is_the_array_that_owns_the_memory():
    x = fusile.zeros((2, 3))
    assert x.base is None and x[1:].T.base is x and x[...].base is x and x.copy().base is None
    view = x[1]
    del x
    assert view.base.shape == (2, 3)


def test_resizing_in_place():
    x = fusile.arange(6)
    x.resize((2, 4))
    x.resize(3, 3)
    assert x.tolist() == [[0, 1, 2], [3, 4, 5], [0, 0, 0]]
    view = x[0]
    with pytest.raises(ValueError, match="shares"):
        x.resize(2)
    assert view.tolist() == [0, 1, 2]


@cpu
def test_views_of_the_bytes():
    x = fusile.ones(100)
    pairs = x.view(complex)
    x += 1
    x.view(fusile.uint64)[1] = 0
    assert pairs[0] == 2 and x.byteswap().tobytes() == np.array(x).byteswap().tobytes()
    x.dtype = "int64"
    assert x[0] == np.float64(2).view("int64") and x.data.nbytes == 800
    assert x.__array_interface__["shape"] == (100,)
    assert type(x.__array_wrap__(np.zeros(2))) is fusile.ndarray


@pytest.mark.parametrize("save", ["save", "savez", "savez_compressed", "savetxt"])
def test_a_failed_save_leaves_the_old_file(save, tmp_path):
    x = fusile.random.default_rng(0).random(10_000)
    getattr(fusile, save)(tmp_path / "a", x)
    (path,) = tmp_path.iterdir()
    old, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    fusile.eval(x := x + 1)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) // 2, limits[1]))
    try:
        with pytest.raises(OSError):
            getattr(fusile, save)(path, x)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == old
