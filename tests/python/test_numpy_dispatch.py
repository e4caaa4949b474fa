"""NumPy's functions on Fusile's arrays, what falls back to NumPy, and the public surface."""

import copy
import inspect
import pickle
import warnings

import fusile
import numpy as np
import pytest
from fusile import FallbackWarning
from fusile._testing import lazy_scalars
from support import DTYPES, assert_close, assert_same, computed, counting

OUR_OWN = """
    Array DeviceReport EmittedKernel Explanation FallbackWarning Kernel KernelBody
    KernelLocal KernelParameter Profile ProfileEvent adjoint bfloat16 calibrate cumulative_max
    cumulative_min devices emit eval explain fields fuse get_num_threads kernel logsumexp profile
    set_num_threads set_policy sort_by_key special stats top_k TraceError control export jit vmap
    checkpoint custom_vjp grad hessian jacobian jvp stop_gradient value_and_grad vjp
"""


@pytest.fixture(autouse=True)
def no_unexpected_fallback():
    fusile._fallback._announced.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("error", FallbackWarning)
        yield


@pytest.mark.parametrize(
    ("expression", "kernels"),
    [
        ("np.sin(x) + np.cbrt(x) * np.float64(2)", 1),
        ("np.add(x, 1, out=np.zeros_like(x), where=x > 9)", 1),
        ("np.tril(np.subtract.outer(x, x)).sum(1)", 1),
        ("np.tile(np.diff(x), 2) * 2", 1),
        ("np.gradient(x) + np.arange(300, like=x)", 1),
        ("np.lib.stride_tricks.sliding_window_view(x, 5).max(1)", 1),
        ("np.convolve(x, x[:5], 'valid')", 1),
        ("np.convolve(x, x[:200], 'valid')", 1),
        ("np.nansum(np.select([x > 9], [x], 1))", 1),
        ("np.interp(x / 2, x, x)", None),
        ("np.median(x)", None),
        ("np.fft.rfft(x)", None),
    ],
)
@pytest.mark.usefixtures("all_compiled")
def test_numpys_functions_stay_lazy_and_fuse(expression, kernels):
    source = np.arange(300.0)
    x = computed(source)
    with counting() as work, lazy_scalars():
        result = eval(expression, {"np": np, "x": x})
    assert isinstance(result, fusile.Array) and work.launches == 0
    assert kernels is None or fusile.explain(result).kernels == kernels
    want = eval(expression, {"np": np, "x": source})
    assert_close(result, want, 16, scale=np.abs(want).max())


def test_a_convolution_with_margins_computes_only_whether_its_taps_are_finite(all_compiled):
    x = computed(np.arange(300.0))
    with counting() as work:
        result = np.convolve(fusile.sin(x), x[:200])
    assert work.launches <= 1 and fusile.explain(result).kernels >= 2
    want = np.convolve(np.sin(np.arange(300.0)), np.arange(200.0))
    assert_close(result, want, 64, scale=np.abs(want).max())


@pytest.mark.cpu
def test_linalg_is_found_by_its_path():
    solution = np.linalg.solve(fusile.asarray([[2.0, 0], [0, 4]]), np.ones(2))
    assert type(solution) is fusile.ndarray and solution.tolist() == [0.5, 0.25]


def test_numpys_arrays_as_out_and_dtypes_as_results():
    plain = alias = np.ones(3)
    plain += fusile.arange(3.0)
    assert plain is alias and plain.tolist() == [1, 2, 3]
    assert type(np.result_type(fusile.ones(1), 1j)) is type(np.dtype(complex))


def test_another_library_gets_its_turn():
    class Other:
        def __array_ufunc__(self, *arguments, **keywords):
            return "its ufunc"

        def __array_function__(self, *arguments):
            return "its function"

    x = fusile.ones(2)
    assert (np.add(x, Other()), np.concatenate([x, Other()])) == ("its ufunc", "its function")


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("np.i0(x)", "numpy.i0"),
        ("xp.i0(x)", "numpy.i0"),
        ("xp.gcd.reduce(x.astype(int))", "numpy.gcd.reduce"),
        ("np.frexp(x)[1]", "numpy.frexp"),
        ("xp.subtract.reduce(x)", "numpy.subtract.reduce"),
        ("xp.quantile(x, 0.3, method='hazen')", "numpy.quantile"),
        ("np.pad(x, 1, 'mean')", "numpy.pad"),
        ("xp.unique(x.reshape(2, 2), axis=0)", "numpy.unique"),
        ("xp.histogram(x, 'sturges')[0]", "numpy.histogram"),
    ],
)
def test_what_is_missing_runs_in_numpy_with_one_warning(expression, name):
    source = np.array([4.0, 2, 6, 8])
    scope = {"np": np, "xp": fusile, "x": computed(source)}
    with pytest.warns(FallbackWarning, match=name) as caught:
        results = [eval(expression, scope) for _ in range(2)]
    assert [warning.filename for warning in caught] == ["<string>"]
    assert type(results[1]) is fusile.ndarray or np.isscalar(results[1])
    assert_same(results[1], eval(expression, {"np": np, "xp": np, "x": source}))


@pytest.mark.cpu
class TestFallingBack:
    @pytest.fixture(autouse=True)
    def allowed(self, no_unexpected_fallback):
        warnings.simplefilter("ignore", FallbackWarning)

    def test_what_fusile_cannot_hold_stays_numpys(self):
        assert fusile.array(["a", "bc"]).dtype == np.dtype("U2")
        assert fusile.zeros(2, dtype=object).dtype == object
        assert fusile.arange(2).astype(str).tolist() == ["0", "1"]
        masked = np.add(fusile.ones(2), np.ma.array([1, 2], mask=[0, 1]))
        assert masked.mask.tolist() == [False, True]

    def test_another_librarys_array_keeps_its_meaning(self):
        masked = np.ma.array([1.0, 4, 100], mask=[0, 0, 1])
        assert fusile.mean(masked) == 2.5 and fusile.sqrt(masked).tolist() == [1, 2, None]
        assert fusile.asanyarray(masked) is masked
        with warnings.catch_warnings(action="error"):
            assert fusile.asarray(masked).tolist() == [1, 4, 100]

    def test_a_write_lands(self):
        x, plain = fusile.asarray([4, 6, 9]), np.zeros((2, 2))
        view = x[1:]
        assert np.gcd(view, 3, out=view) is view is fusile.lcm(view, 2, view)
        np.multiply.at(x, [0, 0], 2)
        fusile.fill_diagonal(plain, x[:2])
        assert (x.tolist(), plain.tolist()) == ([16, 6, 6], [[16, 0], [0, 6]])

    def test_so_does_one_by_a_callback_or_through_a_view_that_numpy_returns(self):
        x = fusile.ones((2, 2))
        np.apply_along_axis(lambda line: line.fill(0), 0, x)
        fusile.real_if_close(x)[0] = 5
        assert x.tolist() == [[5, 5], [0, 0]]

    def test_a_mask_is_kept_when_it_is_passed_by_keyword_or_in_a_list(self):
        masked = np.ma.masked_equal([1.0, -999, 3], -999)
        assert fusile.mean(a=masked) == 2
        assert type(fusile.concatenate([masked, masked])) is np.ma.MaskedArray

    def test_a_callback_that_raises_runs_once(self):
        calls = []

        def piece(x):
            calls.append(1)
            raise TypeError("the user's own")

        with pytest.raises(TypeError, match="own"):
            fusile.piecewise(fusile.arange(4.0), [fusile.arange(4) > 1], [piece])
        assert calls == [1]

    def test_a_mistake_in_a_composition_is_not_hidden(self, monkeypatch):
        monkeypatch.setattr(fusile._reductions, "store", lambda *_: None + 1)
        with pytest.raises(TypeError, match="NoneType"):
            fusile.ptp(fusile.ones(3), out=fusile.ones(()))

    def test_an_update_costs_what_it_touches(self):
        x = computed(np.ones(10**6))
        with counting() as work:
            for i in range(20):
                fusile.multiply.at(x, [i], 2)
        assert work.allocated_bytes == 0 and x.sum() == 10**6 + 20


@pytest.mark.cpu
def test_there_is_no_warning_where_the_user_has_nothing_to_change():
    x = fusile.ones((2, 2))
    assert fusile.array(["a"]).dtype == "U1" and fusile.ma is np.ma and not fusile.isfortran(x)
    assert fusile.gcd(4, 6) == 2 and x.astype(">f8").dtype == ">f8" and x.view("i8").ndim == 2
    assert (x + np.ma.array([1, 2], mask=[0, 1])).count() == 2


def test_like_gives_the_device():
    like = fusile.ones(1, device="sim:sm_80")
    made = np.zeros(3, like=like), np.asarray([1, 2], like=like), np.identity(2, like=like)
    assert {x.device for x in made} == {"sim:sm_80"}


def test_an_array_on_a_gpu_visits_the_host_for_what_only_numpy_has():
    warnings.simplefilter("ignore", FallbackWarning)
    source = np.array([[1.0, 2.0], [4.0, 8.0]])
    x = fusile.asarray(source, device="sim:sm_80")
    for call in [np.spacing, fusile.spacing, fusile.subtract.reduce]:
        with counting() as work:
            got = call(x)
        assert (got.device, work.host_visits) == ("sim:sm_80", 1)
        assert_same(got, call(source))

    row, before = x[0], x + 0
    assert np.spacing(x[1], out=row) is row
    assert_same(x, [np.spacing(source[1]), source[1]])
    assert_same(before, source)
    with pytest.raises(ValueError, match="read-only"):
        np.spacing(x, out=fusile.broadcast_to(row, (2, 2)))
    for keeps in [lambda x: x.view("int64"), lambda x: fusile.nested_iters(x, [[0], [1]])]:
        with pytest.raises(ValueError, match=r"alias of an array on 'sim:sm_80'.*to_device"):
            keeps(x)


def test_files_printing_and_testing(tmp_path):
    x = fusile.asarray([1 / 3, 1e-9])
    fusile.save(tmp_path / "x.npy", x)
    loaded = fusile.load(tmp_path / "x.npy")
    assert type(loaded) is fusile.ndarray
    fusile.testing.assert_equal(loaded, [1 / 3, 1e-9])
    with pytest.raises(AssertionError):
        fusile.testing.assert_allclose(loaded, 1 / 3)
    with fusile.printoptions(precision=2, suppress=True):
        assert (str(x), repr(x)) == ("[0.33 0.  ]", "array([0.33, 0.  ])")
    assert str(x) == str(np.asarray(x))


@pytest.mark.parametrize("name", DTYPES)
def test_pickles_and_hashes(name):
    dtype = getattr(fusile, name)
    assert dtype is np.dtype(name).type
    x = fusile.arange(6).astype(dtype).reshape(2, 3)
    for array in [x, x.T, x[:, ::2], x[0, 1], x[0, 1, ...], x[:0], x[x != 0]]:
        for twin in [pickle.loads(pickle.dumps(array)), copy.deepcopy(array)]:
            assert type(twin) is type(array)
            assert_same(twin, array)
    assert pickle.loads(pickle.dumps(x.T)).strides == x.T.strides


def test_a_stored_pickle_of_version_1():
    stored = b"cfusile._pickle\nrestore\n(K\x01Vint16\n(K\x02K\x02tVF\n"
    stored += b"C\x08\x01\x00\x02\x00\x03\x00\x00\x01tR."
    assert_same(pickle.loads(stored), np.int16([[1, 3], [2, 256]]))
    with pytest.raises(ValueError, match="format 2"):
        pickle.loads(stored.replace(b"(K\x01", b"(K\x02"))
    with pytest.raises(ValueError, match="8 bytes"):
        pickle.loads(stored.replace(b"int16", b"int32"))


def test_the_public_surface_is_deliberate_and_documented():
    public = {name: value for name, value in vars(fusile).items() if not name.startswith("_")}
    assert {name for name in public if not hasattr(np, name)} <= set(OUR_OWN.split())
    for name, value in public.items():
        if callable(value):
            assert value.__doc__, name
            assert pickle.loads(pickle.dumps(value)) is value, name
        if isinstance(value, fusile.ufunc):
            assert value.__doc__ != fusile.ufunc.__doc__, name
    assert "keepdims" in inspect.signature(fusile.sum).parameters
