"""The package as a whole: importing it, its settings, its threads and its type stubs."""

import ast
import doctest
import inspect
import runpy
import sys
import threading
from pathlib import Path

import fusile
import fusile.fields
import numpy as np
from support import computed, counting, run_python


def test_an_unusable_default_device_is_an_error():
    source = """
        for attempt in [lambda: fusile.ones(2), lambda: fusile.sin([1.0]).item()]:
            try:
                attempt()
            except ValueError as error:
                print(error)
    """
    lines = run_python(source, FUSILE_DEVICE="cuda:99").splitlines()
    assert len(lines) == 2 and all("FUSILE_DEVICE" in line and "cuda:99" in line for line in lines)


def test_the_module_is_the_namespace():
    a = fusile.ones(2)
    assert a.__array_namespace__() is fusile is a[:1].__array_namespace__(api_version="2025.12")
    assert a.to_device(a.device) is a and fusile.ones(2, device=a.device).device == a.device
    assert (a.shape, a.ndim, a.size, a.itemsize, a.nbytes) == ((2,), 1, 2, 8, 16)


def test_the_names_that_numpy_lacks():
    documented = """
        Array DeviceReport EmittedKernel Explanation FallbackWarning Kernel
        KernelBody KernelLocal KernelParameter Profile ProfileEvent adjoint bfloat16 calibrate
        cumulative_max cumulative_min devices emit eval explain fields fuse get_num_threads kernel
        logsumexp profile set_num_threads set_policy sort_by_key special stats top_k
        TraceError control export jit vmap
        checkpoint custom_vjp grad hessian jacobian jvp stop_gradient value_and_grad vjp
    """
    ours = {name for name in dir(fusile) if not name.startswith("_") and not hasattr(np, name)}
    assert ours == set(documented.split())


def test_a_star_import_has_the_submodules_and_leaves_eval_alone():
    scope = {}
    exec("from fusile import *", scope)
    assert {"sin", "pi", "fft", "linalg", "random"} <= scope.keys() and "eval" not in scope


def test_explain_describes_without_computing():
    x = computed(np.ones(10_000))
    y = fusile.exp(x) + 1
    with counting() as work:
        plan = fusile.explain(y)
    assert (work.launches, plan.kernels) == (0, 1) and "kernel" in str(plan)
    before = fusile.stats()
    fusile.eval(y)
    assert fusile.stats()["launches"] == before["launches"] + 1 and "compiles" in before
    assert fusile.explain(y).kernels == 0


def test_other_threads_run_during_evaluation():
    ran = threading.Event()
    go = threading.Event()
    waiter = threading.Thread(target=lambda: (go.wait(), ran.set()))
    waiter.start()
    interval = sys.getswitchinterval()
    # Now the waiter can only run when this thread lets go of the interpreter by itself.
    sys.setswitchinterval(1000)
    try:
        go.set()
        for _ in range(200):
            if not ran.is_set():
                fusile.eval(fusile.sin(fusile.arange(1e6)).sum())
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        waiter.join()


def test_threads_share_pending_arrays():
    shared = fusile.arange(100_000) * 2
    sums = {}

    def work(number):
        sums[number] = [int((shared + number + step).sum()) for step in range(20)]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sums == {n: [100_000 * (99_999 + n + step) for step in range(20)] for n in range(4)}


def declared(body):
    names = {node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    names |= {node.target.id for node in body if isinstance(node, ast.AnnAssign)}
    names |= {x.asname for node in body if isinstance(node, ast.ImportFrom) for x in node.names}
    return {name for name in names - {None} if not name.startswith("_")}


def test_the_stubs_declare_what_exists():
    stubs = ast.parse(Path(fusile.__file__).with_name("_core.pyi").read_text()).body
    native = {name for name in dir(fusile._core) if not name.startswith("_")}
    assert declared(stubs) == native - set(fusile._functions.__all__)
    for node in stubs:
        if isinstance(node, ast.ClassDef):
            real = vars(getattr(fusile._core, node.name))
            assert declared(node.body) == {name for name in real if not name.startswith("_")}


def test_the_generated_stub_is_fresh():
    tool = runpy.run_path(str(Path(__file__).parents[2] / "tools/stub.py"))
    assert tool["STUB"].read_text() == tool["stub"](), "run `python tools/stub.py`"


def test_the_tables_use_numpys_names_and_identities():
    for name in set(fusile._functions.__all__) - {"logsumexp"}:  # That one is SciPy's.
        ours, theirs = getattr(fusile, name), getattr(np, name)
        assert ours.__doc__.endswith("."), name
        if isinstance(ours, fusile.ufunc):
            assert (ours.nin, ours.identity) == (theirs.nin, theirs.identity), name
            assert theirs.types == getattr(np, ours.__name__).types, name
        else:
            parameters = [list(inspect.signature(x).parameters) for x in (ours, theirs)]
            assert parameters[0] == parameters[1], name


def test_the_example_in_the_docstring():
    assert doctest.testmod(fusile) == (0, 3)
    assert doctest.testmod(fusile._kernel) == (0, 5)
    assert doctest.testmod(fusile.fields) == (0, 6)
    assert doctest.testmod(fusile._fuse) == (0, 4)
