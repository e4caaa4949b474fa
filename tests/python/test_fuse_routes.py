"""Under `fuse` an array is the same by every route, and Python's own things stay as they are."""

import collections
import contextvars
import dataclasses
import functools
import json
import queue
import sys
import threading
import types
import weakref

import fusile
import numpy as np
import pandas as pd
import pytest
from fusile import fuse
from support import assert_same, counting

SIZE = 20_000
GLOBAL = None


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    u: np.ndarray


def by_global(u):
    globals()["GLOBAL"] = u
    return lambda: GLOBAL


def by_class(u):
    holder = type("Holder", (), {"u": u})
    return lambda: holder.u


def by_property(u):
    class Holder:
        state = property(lambda self: self.fields["u"])

    holder = Holder()
    holder.fields = {"u": u}
    return lambda: holder.state


def by_module(u):
    module = types.ModuleType("helpers")
    exec("def get(): return u", vars(module))
    module.u = u
    return lambda: module.get()


def by_loaded_module(u):
    by_global(u)
    return lambda: sys.modules[__name__].GLOBAL


def by_context(u):
    variable = contextvars.ContextVar("u")
    variable.set(u)
    return lambda: variable.get()


def holding(holder, get):
    return lambda: get(holder)


# Each gives a function that returns `u`, or a view of all of it.
SWAPPED = {
    "closure": lambda u: lambda: u,
    "default": lambda u: lambda u=u: u,
    "keyword default": lambda u: lambda *, u=u: u,
    "global": by_global,
    "class": by_class,
    "property": by_property,
    "module": by_module,
    "attribute": lambda u: holding(types.SimpleNamespace(u=u), lambda x: x.u),
    "getattr": lambda u: holding(types.SimpleNamespace(w=[u]), lambda x: getattr(x, chr(119))[0]),
    "frozen": lambda u: holding(Frozen(u), lambda x: x.u),
    "tuple": lambda u: holding([(1, (u,))], lambda x: x[0][1][0]),
    "deque": lambda u: holding(collections.deque([u]), lambda x: x[0]),
    "ordered": lambda u: holding(collections.OrderedDict(u=u), lambda x: x["u"]),
    "view": lambda u: holding([u[::-1]], lambda x: x[0][::-1]),
}
# These lead through what cannot be changed, so they cost fusion.
EXPOSED = {
    "weak reference": lambda u: holding(weakref.ref(u), lambda x: x()),
    "weak values": lambda u: holding(weakref.WeakValueDictionary(u=u), lambda x: x["u"]),
    "proxy": lambda u: holding(weakref.proxy(u), lambda x: x[:]),
    "context": by_context,
    "sys.modules": by_loaded_module,
    "partial": lambda u: functools.partial(lambda u: u, u),
    "bound": lambda u: functools.partial({"u": u}.get, "u"),
    "subclass": lambda u: holding(u.view(np.ma.MaskedArray), lambda x: x.data),
    "memoryview": lambda u: holding(memoryview(u), np.frombuffer),
    "objects": lambda u: holding(np.array([u, None], object), lambda x: x[0]),
    "iterator": lambda u: holding(iter([u] * 9), next),
    "pandas": lambda u: holding(pd.Series(u, copy=False), lambda x: x.array._ndarray),
    "dtype": lambda u: holding([u.view("int64")], lambda x: x[0].view(float)),
}


def interleave(u, other):
    u += 1
    other()[0] = 0
    seen = other() * 2
    other()[1:] += u[:-1]
    u *= 3
    return seen, u + other()


@pytest.mark.parametrize("route", [*SWAPPED, *EXPOSED])
def test_reads_and_writes_by_two_routes_keep_their_order(route):
    make = (SWAPPED | EXPOSED)[route]
    theirs = np.arange(SIZE) % 7.0
    ours, want = theirs.copy(), interleave(theirs, make(theirs))
    other = make(ours)
    before = other()
    for got, right in zip((*fuse(interleave)(ours, other), ours), (*want, theirs), strict=True):
        assert type(got) is np.ndarray
        assert_same(got, right)
    assert type(other()) is type(before) and np.shares_memory(other(), ours)


@pytest.mark.parametrize("route", SWAPPED)
def test_an_array_is_fused_by_whatever_route(route):
    def step(get):
        u = get()
        u += 0.1 * u * (2 - u)

    u = np.ones(SIZE)
    with counting() as work:
        fuse(step)(SWAPPED[route](u))
    assert 1 <= work.launches <= 2 and u.min() == 1.1


class Model:
    def __init__(self):
        self.u, self.history, self.bounds = np.ones(SIZE), [], (np.zeros(1), "kept")

    def wall(self):
        self.u[0] = self.bounds[0][0]

    @fuse
    def step(self):
        self.u = self.u * 2 + np.arange(SIZE)
        self.wall()
        self.history.append((self.u.max(), self.u.copy()))
        self.latest = {"mean": self.u.mean()}
        return self


def test_what_a_method_leaves_in_its_object_is_numpys():
    model = Model()
    bounds, history = model.bounds, model.history
    assert model.step().step() is model and model.bounds is bounds and model.history is history
    kinds = type(model.u), type(model.latest["mean"]), *map(type, history[0])
    assert kinds == (np.ndarray, np.float64, np.float64, np.ndarray)
    assert [entry[1][:2].tolist() for entry in history] == [[0, 3], [0, 7]]


def test_an_object_that_has_fusiles_arrays_goes_on_having_them():
    model = Model()
    model.u = fusile.ones(SIZE)
    assert type(model.step().u) is fusile.ndarray and type(model.bounds[0]) is np.ndarray


def test_a_helper_may_write_through_asarray():
    helpers = {"np": np}
    exec("def clamp(u):\n    import numpy\n    numpy.asarray(u)[0] = 0", helpers)

    @fuse
    def step(u):
        u += 1
        helpers["clamp"](u)
        u *= 2

    u = np.ones(SIZE)
    step(u)
    assert u[:2].tolist() == [0, 4]


def test_containers_functions_and_globals_are_pythons_own():
    frames = [np.zeros(100)]
    fuse(lambda given: frames.append(given[-1] + 1))(frames)
    assert [type(frame) for frame in frames] == [np.ndarray] * 2
    assert fuse(lambda method: method is interleave)(interleave)
    assert fuse(lambda *given: given == (np.mean, np.zeros, np.sin))(np.mean, np.zeros, np.sin)
    fuse(lambda: globals().update(GLOBAL=np.ones(2)))()
    assert type(GLOBAL) is np.ndarray and isinstance(np, types.ModuleType)


def test_a_returned_view_of_a_sparse_argument_is_a_view():
    u = np.zeros((100, 100))
    fuse(lambda column: column[1:-1])(u[:, 0])[:] = 1
    assert u.sum() == 98


def test_writes_land_before_a_memory_error():
    @fuse
    def fails(column, whole):
        column += 1
        whole += 1
        return np.ones(2**50) * 2

    u, v = np.zeros((100, 100)), np.zeros(100)
    with pytest.raises(MemoryError):
        fails(u[:, 0], v)
    assert u.sum() == v.sum() == 100


def test_a_change_of_shape_or_flags_reaches_the_caller():
    @fuse
    def freeze(u):
        u.shape = (2, -1)
        u.flags.writeable = False

    freeze(u := np.zeros(6))
    assert u.shape == (2, 3) and not u.flags.writeable


def test_a_generator_gives_numpys_arrays_as_they_are_at_each_yield():
    @fuse
    def doubled(u):
        try:
            while True:
                u += yield u * 2
        except KeyError:
            return u.sum()

    u = np.zeros(SIZE)
    steps, results = doubled(u), []
    for i in range(3):
        u[:] = i
        results.append(steps.send(10 if i else None))
    with pytest.raises(StopIteration) as stop:
        steps.throw(KeyError())
    assert [(type(x), x[0]) for x in results] == [(np.ndarray, x) for x in (0, 22, 24)]
    assert type(stop.value.value) is np.float64 and u[0] == 12


def test_numpys_generator_shuffles_rows():
    a = np.arange(20.0).reshape(10, 2)
    fuse(lambda a, rng: rng.shuffle(a))(a, np.random.default_rng(0))
    assert sorted(a[:, 0]) == list(range(0, 20, 2)) != a[:, 0].tolist()


@pytest.mark.cpu
def test_scalars_stay_pending_unless_a_library_could_get_them(all_compiled):
    u = np.arange(100.0)
    assert fuse(lambda u: type(u.sum()))(u) is fusile.Array
    assert fuse(lambda u: json.dumps(u.sum()))(u) == "4950.0"
    assert fuse(lambda u: len(pd.Series([(u * np.nan).mean()]).dropna()))(u) == 0


def test_a_function_that_waits_for_another_thread_sees_its_writes():
    u, requests, replies = np.zeros(SIZE), queue.Queue(), queue.Queue()

    def produce(target):
        while requests.get():
            target += 1
            replies.put(None)

    @fuse
    def consume(u):
        frames = []
        for _ in range(3):
            frames.append(u * 2)
            requests.put(True)
            replies.get()
        return frames

    threading.Thread(target=produce, args=(u,), daemon=True).start()
    frames = consume(u)
    requests.put(False)
    assert [frame[0] for frame in frames] == [0, 2, 4]
