"""An exported library does what its function does, for callers in C and Fortran."""

import ctypes
import os
import platform
import shutil
import subprocess
import threading

import fusile
import numpy as np
import pytest
from fields.test_jit import GRID, stirred
from fusile import TraceError, control
from support import assert_close, assert_same, run_python
from test_manual import blocks

pytestmark = pytest.mark.cpu
FORTRAN = os.environ.get("FC") or shutil.which("gfortran")


@pytest.fixture
def export(tmp_path):
    """Exports a function, and gives one that calls it on arrays and numbers."""

    def exported(function, *examples, **options):
        fusile.export(function, *examples, name="f", directory=tmp_path, **options)
        library = ctypes.CDLL(tmp_path / "libf.so")
        library.f_error.restype = ctypes.c_char_p
        kinds = {int: ctypes.c_int64, float: ctypes.c_double, np.ndarray: lambda x: x.ctypes}

        def call(*arguments):
            code = library.f(*(kinds.get(type(x), lambda x: x)(x) for x in arguments))
            return code and (code, library.f_error().decode())

        call.library = library
        return call

    return exported


def noise(shape, dtype="float64", seed=0):
    return (np.random.default_rng(seed).normal(0, 9, shape)).astype(dtype)


def check(export, function, *arguments, compare=assert_same):
    call = export(function, *arguments)
    for _ in range(2):
        theirs = [fusile.array(x) if type(x) is np.ndarray else x for x in arguments]
        wanted = [np.array(x, order="C") for x in fusile.jit(function)(*theirs)]
        results = [np.zeros_like(x) for x in wanted]
        assert call(*arguments, *results) == 0
        for got, want in zip([*arguments, *results], theirs + wanted, strict=True):
            compare(got, want)
    return call


@pytest.fixture(scope="module")
def manuals_library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smooth")
    [script] = blocks("docs/export.md", "python")
    header = run_python(f"import os; os.chdir({str(folder)!r})\n{script}")
    assert all(line in header for line in blocks("docs/export.md", "text")[0].splitlines())
    return folder


@pytest.mark.parametrize(
    ("language", "file", "compiler"),
    [
        ("c", "caller.c", "cc"),
        pytest.param(
            "fortran",
            "caller.f90",
            FORTRAN,
            marks=pytest.mark.skipif(not FORTRAN, reason="there is no Fortran compiler"),
        ),
    ],
)
def test_the_manuals_callers(manuals_library, language, file, compiler):
    (manuals_library / file).write_text(blocks("docs/export.md", language)[0])
    here = {"cwd": manuals_library, "check": True}
    subprocess.run([compiler, file, "-L.", "-lsmooth", "-o", "caller"], **here)
    run = subprocess.run("./caller", env={"LD_LIBRARY_PATH": "."}, capture_output=True, **here)
    assert run.stdout == b"4.0 3.0\n"
    code = (manuals_library / "libsmooth.so").read_bytes()
    assert b"libLLVM" not in code and b"libpython" not in code and len(code) < 1 << 20


@pytest.mark.parametrize("side", [5, 300])
def test_kernels_writes_and_loops(export, side):
    weights = noise(side, seed=5)

    def function(a, b, dt):
        old = a.copy()
        a[:], b[:] = b.T, old
        a[1:] += dt * np.sin(b[:-1]) * weights
        rounds = control.while_loop(
            lambda x: x[0][0, 0] ** 2 < 1e6, lambda x: (3 * x[1].T, x[0]), (a, b)
        )
        return a @ b, a.sum(), rounds[1], old, b.cumsum(1).T, np.ones(2), a[:0]

    call = check(export, function, noise((side, side)), noise((side, side), seed=1), 0.25)

    def once(results):
        a, b = noise((side, side)), noise((side, side), seed=1)
        rooms = [np.zeros(x) for x in (a.shape, (), a.shape, a.shape, a.shape, 2, 0)]
        results.append((call(a, b, 0.5, *rooms), [x.tobytes() for x in rooms]))

    together = []
    threads = [threading.Thread(target=once, args=(together,)) for _ in range(3)]
    [x.start() for x in threads], [x.join() for x in threads]
    call.library.f_set_threads(1)
    once(alone := [])
    assert together == 3 * alone


@pytest.mark.parametrize("dtype", ["int8", "uint32", "float16", "float64"])
def test_sorts_searches_and_scatters(export, dtype):
    def function(x, at):
        sums, greatest = fusile.zeros((7, 2), dtype), fusile.zeros(7, dtype)
        fusile.add.at(sums, at, x[:9, :2])
        fusile.maximum.at(greatest, at, x[2, 20:29])
        x[at, 1] = x[0, :9]
        rows = fusile.sort(x, stable=True)
        orders = fusile.argsort(x[:, :9], descending=True), fusile.top_k(x, 3)[1]
        found = [fusile.searchsorted(rows[0], x[1], side=side) for side in ("left", "right")]
        return sums, greatest, rows, *orders, *found

    x = np.round(noise((40, 100))).astype("int64").astype(dtype)
    if x.dtype.kind == "f":
        x[1, 3:9] = x[0, 13:19] = [np.nan, -0.0, 0.0, np.inf, -np.inf, -np.nan]
    check(export, function, x, np.array([0, -1, 3, 3, 6, -7, 2, 2, 2]))


def test_transforms(export):
    def function(x):
        return np.fft.rfft2(x), np.fft.irfft(x[:, :34] + 0j, 67), fusile.fft.dct(x[:11], axis=0)

    check(export, function, noise((12, 34)), compare=lambda *pair: assert_close(*pair, 20, 600))


def test_the_models_step(export, tmp_path):
    model = stirred(GRID)
    call = export(type(model).step, model, 0.01)
    names = ["u", "v", "w", "b", *(f"increments_{at}" for at in range(4))]
    state = dict(
        zip(names, (np.array(x.values) for x in model.state + model.increments), strict=True)
    )
    declaration = (tmp_path / "f.h").read_text().split("int f(double dt, double *self_")[1]
    order = declaration.split(")")[0].split(", double *self_")
    for dt in (0.01, 0.003):
        assert call(dt, *(state[name] for name in order)) == 0
        model.step(dt)
    for name, field in zip(names, model.state, strict=False):
        assert_close(state[name], np.asarray(field.values), 100, 1.0)


def test_wrong_arguments_give_a_code_and_a_message(export):
    shapes = {"shapes": [["n"], None], "sizes": {"n": [2, 4]}}
    call = export(lambda x, at: x[1:][at] / len(x), np.zeros(1), np.zeros(2, int), **shapes)
    x, at, result = np.arange(4.0), np.array([0, -1]), np.zeros(2)
    assert call(4, x, at, result) == 0 and result.tolist() == [0.25, 0.75]
    assert call(2, x, at, result) == 0 and result.tolist() == [0.5, 0.5]
    assert call(3, x, at, result) == (1, "f: it was not exported for these sizes")
    assert call(4, None, at, result) == (1, "f: x is null")
    assert call(2, x.view("u1")[1:], at, result) == (1, "f: x is not aligned")
    assert call(4, x, at, x[2:]) == (1, "f: result is written, and overlaps x")
    assert call(4, x, at - 9, result) == (2, "index -10 is out of range for axis 0 of extent 3")
    assert [call.library.f_bytes(x, ctypes.c_int64(4)) for x in (b"x", b"result")] == [32, 16]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it is another class of processor")
def test_the_oldest_class_of_processor(export):
    call = export(lambda x: np.sqrt(x * x + 1), x := noise(1001), cpu="x86-64")
    assert call(x, result := np.zeros(1001)) == 0
    assert_same(result, np.sqrt(x * x + 1))


def test_what_cannot_be_exported(export, tmp_path, monkeypatch):
    outside, log, x = np.zeros(2), [], np.eye(2)
    for error, words, function, options in [
        (ValueError, "has no inv", np.linalg.inv, {}),
        (ValueError, "no argument", lambda x: outside.__iadd__(x[0]), {}),
        (TraceError, "could not change", lambda x: log.append(x), {}),
        (ValueError, "no class of CPU", abs, {"cpu": "z80"}),
        (ValueError, "sizes for each name", abs, {"shapes": [["n"]]}),
    ]:
        with pytest.raises(error, match=words):
            export(function, x, **options)
    with pytest.raises(ValueError, match="name of a C function"):
        fusile.export(lambda x: x, x, directory=tmp_path)
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(OSError, match="Set CC"):
        export(abs, x)
    assert not [*tmp_path.iterdir()]


def test_a_gradient(export):
    def energy(u, rate):
        step = lambda _, u: u + rate * np.sin(np.roll(u, 1))  # noqa: E731
        return (control.fori_loop(0, 9, step, u)[[0, 0, 3]] ** 2).sum()

    check(export, fusile.grad(energy, (0, 1)), noise(7), 0.25)
