"""Naming devices, moving between them, and writing code for those that are not there."""

import subprocess

import fusile
import numpy as np
import pytest
from support import DTYPES, assert_close, assert_same, counting

pytestmark = pytest.mark.cpu
GPU = "sim:sm_80"
DRIVEN = ["vulkan", "cuda", "rocm"]


def test_every_device_is_listed_with_what_it_supports_or_why_it_is_absent():
    reports = {report.name: report for report in fusile.devices()}
    assert all(reports[name].available for name in ["cpu", *DRIVEN, GPU, "sim:gfx90a"])
    assert "llvmpipe" not in reports["vulkan"].status or "software" in reports["vulkan"].status
    assert "subgroups of 64" in reports["sim:gfx90a"].status
    assert "no float64" in reports["sim:msl"].status
    assert reports["metal"].available or "macOS" in reports["metal"].status


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("sim", "name a target"),
        ("sim:abacus", "There are spirv, msl, sm_80"),
        ("vulkan:one", "not a device's number"),
        ("vulkan:99", "vulkan:99"),
        ("cuda:99", "cuda:99"),
        ("rocm:first", "not a device's number"),
    ],
)
def test_an_unusable_device_is_refused(name, reason):
    with pytest.raises(ValueError, match=reason):
        fusile.ones(3).to_device(name)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 3), (5, 7)])
def test_arrays_move_between_devices_unchanged(shape, dtype):
    source = np.arange(np.prod(shape)).reshape(shape).astype(dtype).T
    x = fusile.asarray(source)
    for device in [GPU, *DRIVEN, "sim:gfx90a", "cpu"]:
        x = x.to_device(device)
        assert x.device == device and x.to_device(device) is x
        assert_same(x, source)


def test_a_move_is_a_copy():
    here = fusile.arange(100)
    there = here.to_device(GPU)
    here[:50] = 0
    there[50:] = 0
    assert_same(here + there.to_device("cpu"), np.arange(100))
    with pytest.raises(ValueError, match="needs a copy"):
        fusile.asarray(here, device=GPU, copy=False)


@pytest.mark.parametrize(
    ("device", "code"), [("vulkan", (7, 0)), ("cuda:1", (2, 1)), ("rocm", (10, 0))]
)
def test_memory_on_a_gpu_is_never_passed_off_as_the_hosts(device, code):
    x = fusile.arange(100, device=device)
    assert x.device == device and x.__dlpack_device__() == code
    assert_same(np.from_dlpack(x, device="cpu"), np.arange(100))
    with pytest.raises((BufferError, RuntimeError), match="to_device|Unsupported device"):
        np.from_dlpack(x)
    with pytest.raises(ValueError, match="only copy"):
        np.asarray(x, copy=False)


def test_formulas_are_computed_where_they_are_made(all_compiled):
    with counting() as work:
        made = [
            fusile.zeros(100, device=GPU),
            fusile.full((10, 10), 3, device=GPU),
            fusile.arange(100, device=GPU),
            fusile.linspace(0, 1, 100, device=GPU),
            fusile.eye(20, device=GPU),
        ]
        made.append(fusile.ones_like(made[0]))
        fusile.eval(*made)
    assert {x.device for x in made} == {GPU} and work.uploaded_bytes == 0


@pytest.mark.parametrize(
    "source",
    [
        "x + [1] * 40",
        "np.arange(40) * x",
        "x[[3, 1]]",
        "x[x > 3]",
        "x ** 0",
        "x.imag",
        "x[:0].sum()",
        "x[:0, None].T @ x[:0, None]",
        "xp.isnan(x)",
        "xp.pad(x, 2)",
        "xp.asarray([x, x * 2])",
        "xp.asarray([[x[3], 1], np.arange(2)])",
        "xp.histogram(np.arange(40), 4, weights=x)[0]",
        "xp.concat([x[:0], [1, 2]])",
        "xp.append(x, [1, 2])",
        "xp.append(1.5, x)",
        "xp.extract([0, 1], x[:2])",
        "xp.trapezoid([0, 1], x[:2])",
        "[xp.putmask(x[:2], [0, 1], 5), xp.place(x[2:4], [1, 0], 6), x][2]",
        "xp.add.outer(x, [1, 2])",
        "xp.vdot(x[:2], [1, 2])",
        "xp.unique_inverse(x)[1]",
        "xp.unique_counts(x)[1]",
        "xp.searchsorted(x[:0], [1])",
        "xp.bincount(x[:0], minlength=2)",
        "xp.histogram(x, 4)[0]",
        "xp.histogram(x, 4)[1]",
        "xp.nonzero(x.reshape(5, 8))[1]",
        "xp.repeat(x, x % 3)",
        "xp.cumulative_sum(x, include_initial=True)",
    ],
)
def test_a_result_is_on_the_device_of_its_operands(source):
    x = np.arange(40) % 7
    got = eval(source, {"xp": fusile, "np": np, "x": fusile.asarray(x, device=GPU)})
    assert got.device == GPU
    assert_same(got, eval(source, {"xp": np, "np": np, "x": x}))


def test_an_array_that_is_overwritten_stays_on_its_device():
    x = fusile.zeros(50, device=GPU)
    for value in [1, np.arange(50)]:
        x[...] = value
        assert x.device == GPU


@pytest.mark.parametrize(
    "source",
    [
        "a + b",
        "a.sum(keepdims=True) * b",
        "xp.where(a > 1, b, 0)",
        "xp.clip(a, b, 9)",
        "a @ b",
        "a[:, None] @ b[None]",
        "xp.stack([a, b])",
        "xp.asarray([a, b])",
        "a[b]",
        "a[b > 1]",
        "xp.searchsorted(a, b)",
        "xp.bincount(a, weights=b)",
        "a[:] = b",
        "a[1] = b[1]",
        "a[b] = 0",
        "a[b > 1] = 0",
        "a += b",
        "xp.add.at(a, a, b)",
    ],
)
@pytest.mark.parametrize("size", [4, 100])
def test_mixing_devices_is_an_error_that_changes_nothing(source, size):
    a, b = fusile.arange(size), fusile.arange(size, device=GPU)
    with pytest.raises(ValueError, match=r"cannot mix .*'sim:sm_80'.* to_device"):
        exec(source, {"xp": fusile, "a": a, "b": b})
    assert_same(a, np.arange(size))


def test_arrays_of_several_devices_are_evaluated_in_one_call():
    arrays = [fusile.arange(100, device=device) * 2 for device in ["cpu", GPU, "vulkan"]]
    fusile.eval(*arrays)
    with counting() as work:
        assert all(x.tolist() == list(range(0, 200, 2)) for x in arrays)
    assert work.launches == 0


def test_float64_is_an_error_where_there_is_none(all_compiled):
    integers = fusile.arange(100, device="sim:msl")
    for attempt in [
        lambda: fusile.ones(100, device="sim:msl"),
        lambda: fusile.ones(100, "complex128").to_device("sim:msl"),
        lambda: integers / 2,
        lambda: integers.mean(),
        lambda: integers.astype("float64"),
        lambda: fusile.searchsorted(integers, 2.5),
        lambda: fusile.emit(fusile.ones(100) * 2, "msl"),
    ]:
        with pytest.raises(ValueError, match="msl' has no (float64|complex128). Use"):
            attempt()


@pytest.mark.parametrize("size", [4, 5000])
def test_a_refused_write_of_float64_changes_nothing(size):
    x = fusile.zeros(size, "float32", device="sim:msl")
    with pytest.raises(ValueError, match="has no float64"):
        x += np.linspace(0, 1, size)
    assert_same(x, np.zeros(size, "float32"))
    x[1:] = np.ones(size - 1)
    x[:2] = fusile.asarray([0.5, 2], "float32", device="sim:msl")
    want = np.array([0.5, 2] + [1] * (size - 2))
    assert_same(fusile.astype(x, "float64", device="cpu"), want)
    assert_same(fusile.asarray(x, "float64", device="cpu"), want)


def test_what_was_assigned_from_the_host_is_uploaded_once():
    x = fusile.zeros(1000, device=GPU)
    x[:] = np.arange(1000.0)
    fusile.eval(x)
    with counting() as work:
        fusile.eval(x * 2)
        fusile.eval(fusile.asarray([x, x]))
    assert work.uploaded_bytes == work.downloaded_bytes == 0


def test_other_dtypes_need_no_float64():
    def program(xp, **where):
        x = xp.linspace(0, 9, 100, dtype="float32", **where)
        x = x + xp.asarray(np.ones(100), dtype="float32", **where)
        whole = xp.arange(100, dtype="int32", **where) // 7
        counts = (
            xp.histogram(x, 5, weights=x)[0][0].astype(int)
            + xp.nonzero(whole.reshape(10, 10))[0].sum()
        )
        return xp.sin(x[x > 2]).mean() + x.var() + counts.astype("float32")

    assert_close(program(fusile, device="sim:msl"), program(np), 4)


PROGRAMS = [
    "xp.exp(x) * x.T",
    "(x - x.mean(1, keepdims=True)).argmax(1)",
    "x @ x",
    "x.cumsum()",
    "xp.sort(x.ravel())",
    "x[x.argsort(0)[0]]",
]


@pytest.mark.parametrize("source", PROGRAMS)
def test_emitted_modules_are_valid(source):
    result = eval(source, {"xp": fusile, "x": fusile.asarray(np.ones((300, 300), "float32"))})
    with counting() as work:
        modules, sources = fusile.emit(result, "spirv"), fusile.emit(result, "msl")
    assert modules and sources and work.launches == work.compiles == 0
    for code in {kernel.code for kernel in modules}:
        subprocess.run(["spirv-val", "--target-env", "vulkan1.3", "-"], input=code, check=True)
    for kernel in sources:
        assert b"kernel void" in kernel.code and 8 * len(kernel.arguments) == kernel.argument_bytes


def test_emit_names_the_targets_that_it_has():
    with pytest.raises(ValueError, match="spirv, msl, sm_80"):
        fusile.emit(fusile.ones(100) + 1, "abacus")


def test_a_list_of_floats_goes_to_the_array_that_it_meets():
    total = fusile.ones(2, device=GPU) + [0.5, 1]
    assert (total.device, total.tolist()) == (GPU, [1.5, 2])
