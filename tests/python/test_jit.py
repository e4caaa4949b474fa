"""`jit` gives what the function gives at every call, and traces only when it must."""

import collections
import copy
import dataclasses
import functools
import itertools
import pickle
import random
import threading
import types

import fusile
import numpy as np
import pytest
from fusile import TraceError, jit
from support import assert_close, assert_same, computed, counting

SCALE, TABLE = 2.0, np.arange(4.0)


def sample(shape=6, dtype="float64", seed=0):
    return np.random.default_rng(seed).integers(-9, 9, shape).astype(dtype)


def assert_alike(got, want):
    assert type(got) is type(want)
    if isinstance(want, tuple | list):
        for pair in zip(got, want, strict=True):
            assert_alike(*pair)
    elif isinstance(want, dict):
        assert_alike([*got.items()], [*want.items()])
    elif hasattr(want, "__dict__"):
        assert_alike(vars(got), vars(want))
    elif isinstance(want, np.ndarray | np.generic):
        assert_same(got, want)
    else:
        assert got == want


def check(function, *calls, traces=1):
    """Each of `calls` makes the same arguments twice: for the function, and for its replay."""
    count = []

    class Counted(fusile._jit.Jitted):
        def _trace(self, *given):
            count.append(1)
            return super()._trace(*given)

    replayed = Counted(function)
    for make in calls:
        ours, theirs = make(), make()
        assert_alike(replayed(*ours), function(*theirs))
        assert_alike(ours, theirs)
    assert len(count) == traces


def seeds(*shapes, dtype="float64"):
    def arrays(seed):
        return [sample(shape, dtype, seed + 9 * at) for at, shape in enumerate(shapes)]

    return [functools.partial(arrays, seed) for seed in range(3)]


def test_a_replay_records_plans_and_allocates_nothing_but_its_result():
    replayed = jit(lambda a, b: (a * b + a.sum()).cumsum()[::-1] - b)
    a, b = computed(sample(500)), computed(sample(500, seed=1))
    want = replayed(a, b)
    with counting() as work:
        got = replayed(a, b)
    assert (work.plans, work.compiles, work.interpreted, work.allocations) == (0, 0, 0, 1)
    assert type(got) is fusile.ndarray
    assert_same(got, want)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: (a + b.T, a.sum(), {"same": a, "view": b[1:, ::2], "none": None}),
        lambda a, b: [a @ b, np.sort(a, 0), a.argmax(1), np.where(a > 0, a, 2), a.copy()],
        lambda a, b: (np.zeros(3), np.arange(4) + a[0, 0], a[:0] * 2, 7, "text"),
        lambda a, b: a[(abs(b[0]) % 4).astype(int)],
    ],
)
def test_results_of_every_kind(function):
    check(function, *seeds((4, 4), (4, 4)))


def test_decompositions_and_transforms():
    def function(a):
        return np.linalg.solve(a + 40 * np.eye(5), a), np.fft.rfft(a).real, np.linalg.qr(a).R

    replayed = jit(function)
    for seed in range(2):
        for pair in zip(replayed(a := sample((5, 5), seed=seed)), function(a), strict=True):
            assert_close(*pair, 200, 40)


def test_writes_land_and_results_are_their_own():
    def function(a, b):
        old = a.copy()
        a[1:] += b[:-1]
        b[b > 0] = 0
        b[[0, -1]] = a[2], old[3]
        return old, a, a[::2]

    check(function, *seeds(6, 6))
    replayed, a = jit(function), sample()
    old, same, view = replayed(a, sample())
    assert same is a and np.shares_memory(view, a) and not np.shares_memory(old, a)
    constant = jit(lambda: np.ones(3))
    constant()[:] = 5
    assert constant().tolist() == [1, 1, 1]


def test_earlier_readers_keep_their_version():
    x, bump = computed(sample(5000)), jit(lambda x: x.__setitem__(slice(3), x[:3] + 1))
    before, view = x * 2, x[:2]
    for _ in range(3):
        bump(x)
    assert_same(before, sample(5000) * 2)
    assert_same(view, sample(5000)[:2] + 3)


@pytest.mark.parametrize("wrap", [np.array, computed])
def test_overlap_is_part_of_the_signature(wrap):
    def function(a, b):
        a[:] += 1
        return a * b

    replayed = jit(function)
    for first, second in [(0, 4), (0, 0), (1, 0), (0, 1), (4, 0), (0, 1)]:
        ours, theirs = wrap(sample(8)), sample(8)
        got, want = (
            f(x[first:][:4], x[second:][:4]) for f, x in [(replayed, ours), (function, theirs)]
        )
        assert_same(got, want), assert_same(ours, theirs)


def test_a_float_is_an_argument_and_stays_weak():
    def function(x, dt, n):
        x *= dt / 2
        return np.clip(x, -dt, dt) * n, dt * dt, np.sqrt(dt) * x, np.asarray(dt) * x

    calls = [
        lambda dt=dt, n=n: (sample(dtype="float32"), dt, n)
        for dt, n in [(0.5, 1), (4.0, 1), (9.0, 2), (1.0, 1)]
    ]
    check(function, *calls, traces=2)


def test_globals_and_closures_are_never_stale(monkeypatch):
    offset, options = np.ones(4), {"power": 1}

    def helper(x):
        return x * SCALE + TABLE

    def function(x):
        return (helper(x) + offset) ** options["power"]

    replayed, x = jit(function), sample(4)
    monkeypatch.setitem(globals(), "TABLE", TABLE.copy())
    for step in range(9):
        assert_same(replayed(x), function(x))
        if step < 4:
            monkeypatch.setitem(globals(), "SCALE", 3.0 + step)
            TABLE[0] += 1
            offset = offset * 2
        elif step == 4:
            assert len(replayed._traces) == 2, "a float that changes has become an input"
            options["power"] = 2
        else:
            helper = [abs, np.negative][step % 2]
    assert "options of" in replayed.explain(x) and "traced again" in replayed.explain(x)


class Model:
    gain = 2

    def __init__(self):
        self.u, self.time, self.history, self.unread = sample(), 0.0, None, 0

    def step(self, dt):
        self.history, self.u = self.u, self.u * self.gain
        self.history[0] = self.time
        self.time += dt
        self.energy = (self.u**2).sum()

    replayed = jit(step)


def test_an_objects_attributes_are_read_and_set(monkeypatch):
    ours, theirs = Model(), Model()
    for step in range(12):
        ours.replayed(0.5), theirs.step(0.5)
        assert_alike(ours, theirs)
        ours.unread = theirs.unread = step
        monkeypatch.setattr(Model, "gain", 1 + step // 10)
    assert len(Model.replayed._traces) <= 5


@dataclasses.dataclass(frozen=True, slots=True)
class State:
    u: np.ndarray
    label: int


def test_new_objects_are_made_at_each_call():
    replayed = jit(lambda state: dataclasses.replace(state, u=state.u + 1))
    states = list(
        itertools.accumulate(range(3), lambda x, _: replayed(x), initial=State(np.zeros(2), 7))
    )
    assert [(x.u.tolist(), x.label) for x in states] == [([n, n], 7) for n in range(4)]
    assert len(replayed._traces) == 1 and replayed(State(np.zeros(2), 8)).label == 8
    shallow = jit(lambda x: copy.copy(x))
    assert [shallow(types.SimpleNamespace(n=n)).n for n in range(2)] == [0, 1]


def test_what_a_function_stores_is_stored_again():
    log, count = [], 0

    def function(x):
        nonlocal count
        log.append(x + count)
        count += 1

    replayed = jit(function)
    for _ in range(2):
        replayed(np.zeros(1)), replayed(np.ones(1))
        assert ([x.tolist() for x in log], count) == ([[0], [2]], 2)
        log.clear()
        count = 0
    assert len(replayed._traces) == 2


def test_an_array_that_cannot_be_swapped_is_guarded():
    hidden = collections.deque([np.ones(3)])
    replayed = jit(lambda x: x + hidden[0])
    for value in range(3):
        hidden[0][1] = value
        assert replayed(np.zeros(3)).tolist() == [1, value, 1]
    with pytest.raises(TraceError, match="could not change"):
        jit(lambda: hidden[0].fill(7))()


def test_partials_defaults_keywords_and_nesting():
    weights = np.ones(6)
    inner = jit(lambda x, by=weights, *, plus: x * by + plus)
    outer = jit(
        functools.partial(
            lambda w, x, k: inner(x, plus=w) + fusile.fuse(abs)(k), weights, k=weights
        )
    )
    for value in (2, -3):
        weights[:] = value
        assert_same(outer(sample()), sample() * value + value + abs(value))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x[x > 0].shape,
        lambda x: np.unique(x),
        lambda x: float(x[0]),
        lambda x: np.spacing(x),
    ],
)
def test_reading_a_traced_value_names_the_line_and_the_cure(function):
    x = sample()
    with pytest.raises(TraceError, match=r"test_jit.py:\d+: .*control.cond"):
        jit(function)(x)
    assert_same(x, sample())


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=3),
        lambda rng: np.random.rand(3),
        lambda rng: np.random.default_rng().normal(size=3),
        lambda rng: random.random(),
    ],
)
def test_a_random_stream_is_refused(draw):
    with pytest.raises(TraceError, match="pass them in"):
        jit(draw)(np.random.default_rng(0))


def test_errors_that_depend_on_data_are_raised_by_each_replay():
    def function(x, at, a):
        x[0] = 5
        x[at] = 1
        return np.linalg.inv(a)

    replayed, x = jit(function), np.zeros(4)
    assert_same(replayed(x, np.array([1, -1]), np.eye(2)), np.eye(2))
    with pytest.raises(IndexError, match="index -5 is out of range"):
        replayed(x, np.array([2, -5]), np.eye(2))
    assert x.tolist() == [5, 1, 0, 1]
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        replayed(x, np.array([2, 2]), np.ones((2, 2)))
    with pytest.raises(ValueError, match="negative power"):
        jit(lambda n: n**n)(np.array([-1]))


def test_a_kept_placeholder_is_an_error():
    kept = collections.deque()
    with pytest.raises(TraceError, match="could not change"):
        jit(lambda x: kept.append(x + 1))(sample())
    with pytest.raises(TraceError, match="has left its function"):
        kept.pop().tolist()


@pytest.mark.parametrize("program", ["recurrence", "polynomial", "substitution"])
def test_an_unrolled_loop_has_as_much_code_however_long(program):
    def recurrence(x, steps):
        for i in range(1, steps):
            x[i] = (x[i - 1] + x[i]) / 2

    def polynomial(x, steps):
        y = x
        for _ in range(steps):
            y = abs(y - x[::-1]) + 1
        return y

    def substitution(x, steps):
        for i in range(steps):
            x[i] = x[i + 1 : i + 30].max() - x[i]

    function, plans = locals()[program], []
    for steps in (300, 1500):
        with counting() as work:
            check(function, lambda steps=steps: (sample(2000), steps))
        plans.append(work.plans)
    assert plans[1] <= 4 and plans[0] < 60


def test_threads_replay_at_once():
    replayed, wrong = jit(lambda x: (x * 2).cumsum()[-1]), []
    replayed(np.zeros(20_000))

    def work(value):
        wrong.extend(
            x for _ in range(20) if (x := replayed(np.full(20_000, value))) != 40_000 * value
        )

    threads = [threading.Thread(target=work, args=(float(value),)) for value in range(3)]
    [x.start() for x in threads], [x.join() for x in threads]
    assert not wrong


@jit
def doubled(x):
    """Twice."""
    return 2 * x


def test_it_passes_for_its_function():
    assert (doubled.__name__, doubled.__doc__, pickle.loads(pickle.dumps(doubled))) == (
        "doubled",
        "Twice.",
        doubled,
    )
    assert doubled.explain(sample()).kernels == 1
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        doubled(np.array([1e308]))


def test_a_users_kernel():
    @fusile.kernel
    def shift(k, out, x, at, by):
        i = k.parallel(out.shape[0])
        out[i] = x[at[i]] + by

    def function(x, at, by):
        out = np.zeros_like(x)
        shift(out[::-1], x * 2, at, by)
        return out + 1

    replayed = jit(function)
    for by in (1.0, 2.5):
        assert_same(
            replayed(sample(3), np.array([2, 0, 0]), by), (sample(3)[[0, 0, 2]] * 2 + by + 1)
        )
    with pytest.raises(IndexError, match="index 3 is out of range"):
        replayed(sample(3), np.array([2, 3, 0]), 1.0)


def test_a_kernel_that_merges_and_one_that_fails_leave_the_right_values():
    @fusile.kernel
    def count(k, bins, seen, x, step):
        i = k.parallel(x.shape[0])
        seen[i] = seen[i] + step
        bins.add(x[i], step)

    def function(bins, seen, x):
        count(bins, seen, x, x[0])

    x = np.random.default_rng(0).integers(1, 5, 40_000)
    replayed, bins, seen = jit(function), np.zeros(5, int), np.zeros(len(x), int)
    replayed(bins, seen, x)
    x[-1], want = 5, np.bincount(x) * x[0]
    with pytest.raises(IndexError, match="Nothing was written"):
        replayed(bins, seen, x)
    assert (bins == want).all() and (seen == x[0]).all()


def test_a_traced_integer_selects_a_view():
    def function(a):
        at = a[:, 0].argmax()
        row, column, copy = a[at], a[:, at], a[np.array(at)]
        row[1:][::2] += 100
        a[at][0] = -1
        a[at] *= 2
        a[:, 2] = 7
        local = np.zeros((4, 4))
        line = local[at]
        local[:, 1] = 5
        local[3, 3] = 6
        return row.copy(), column.copy(), copy, line.copy()

    check(function, *seeds((4, 4)))


def test_lists_of_traced_numbers_and_loops_over_traced_arrays():
    def function(a, counts):
        pivot = abs(a[:, 0]).argmax()
        a[[0, pivot]] = a[[pivot, 0]]
        counts[0] = pivot
        counts[1] = a[0, 0] / 2
        return np.array([[row[0], row.sum(), 1] for row in a])

    check(function, *[lambda s=s: (sample((4, 3), seed=s), np.zeros(2, "i1")) for s in range(3)])
    with pytest.raises(OverflowError, match="out of range for int8"):
        jit(function)(np.full((4, 3), 256.0), np.zeros(2, "i1"))


@pytest.mark.cpu
def test_large_arrays_that_are_not_aligned_are_written_in_place():
    def function(x, y):
        x[:] = 2 * y
        y += 1

    check(function, lambda: [np.ones(6_000_001)[1:] for _ in range(2)])


def test_an_empty_mask_takes_traced_values():
    def function(x):
        mask = (x > 0)[:0].reshape(0, 3)
        mask[...] = x[0, 0]
        return x[:0][mask]

    assert jit(lambda x: function(x).size)(np.ones((2, 3))) == 0


@pytest.mark.filterwarnings("ignore::numpy.exceptions.ComplexWarning")
def test_a_scalar_is_assigned_as_numpys_is():
    def function(x, z, unsigned, signed):
        unsigned[:2], signed[:2] = x[0], z[0]

    check(
        function,
        lambda: [np.int16([-3]), np.array([7.5 + 1j]), np.zeros(3, "u1"), np.zeros(3, "i1")],
    )


@pytest.mark.parametrize("mask", [False, True])
def test_threads_that_write_other_elements_lose_nothing(mask):
    @jit
    def count(counts, own):
        if mask:
            counts[np.arange(2)[:, None] + np.zeros(20_000) == own] += 1
        for _ in range(0 if mask else 20):
            counts[own, 1:] = counts[own, :-1]
        counts[own, 0] += 1

    def work(counts, own):
        for _ in range(60):
            count(counts, own)

    counts, want = np.zeros((2, 20_000)), np.zeros((2, 20_000))
    for own in range(2):
        work(want, own)
    threads = [threading.Thread(target=work, args=(counts, own)) for own in range(2)]
    [x.start() for x in threads], [x.join() for x in threads]
    assert_same(counts, want)


def test_a_kernel_takes_any_layout():
    from kernels.test_programs import scale

    def function(out, x):
        scale(out, x, 2.0)

    check(function, lambda: [np.zeros((4, 3), order="F"), np.arange(12.0).reshape(3, 4).T])


def test_an_array_made_from_a_constant_scalar_takes_traced_values():
    def program(xp, x):
        table = xp.arange(4.0)
        made = [table[2].reshape(1), table.sum().ravel(), (table[1] + 1)[...].flatten()]
        for array in made:
            array += x[int(table[1])]
        return xp.concat(made)

    traced = fusile.jit(lambda x: program(fusile, x))
    for x in np.arange(6.0).reshape(2, 3):
        assert_same(traced(fusile.array(x)), program(np, x))
