"""Memory that Fusile and another library both see: DLPack, buffers and `asarray`."""

import array
import gc
import hashlib
import io
import weakref

import fusile
import numpy as np
import pytest
from support import NUMPY_DTYPES, assert_same, computed, counting

pytestmark = pytest.mark.cpu

SHARERS = {"dlpack": fusile.from_dlpack, "asarray": fusile.asarray}
VIEWS = ["x", "x.T", "x[::-1, 1:, ::2]", "x[1, 2, 3, ...]", "x[:, :0]", "x[:, None, 1]"]


def sample(dtype="float64", shape=(4, 5, 6)):
    return (np.arange(np.prod(shape)).reshape(shape) % 13).astype(dtype)


class OldProducer:
    """Speaks DLPack as it was before version 1, as JAX does."""

    def __init__(self, source):
        self.source = source

    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("share", SHARERS.values(), ids=SHARERS)
def test_writes_land_at_once_and_spare_earlier_reads(share, view):
    ours, theirs = sample(), sample()
    a, want = share(eval(view, {"x": ours})), eval(view, {"x": theirs})
    doubled, copy, before = a * 2, a.copy(), want.copy()
    for statement in ["a += 1", "a[...] = a * a", "a[a > 9] = -1", "a.T[...] = 3"]:
        exec(statement, {"a": a})
        exec(statement, {"a": want})
        assert_same(ours, theirs)
    assert_same(doubled, before * 2)
    assert_same(copy, before)


@pytest.mark.parametrize("size", [6, 100_000])
def test_shifts_sorts_scatters_and_elements_land(size):
    ours, theirs = sample(shape=(size,)), sample(shape=(size,))
    a = fusile.from_dlpack(ours)
    for statement in ["a[1:] = a[:-1]", "a[:] = a[::-1]", "a[2] = 50", "a[[0, 1]] = 7", "a.sort()"]:
        exec(statement, {"a": a})
        exec(statement, {"a": theirs})
        assert_same(ours, theirs)


def test_a_write_in_place_allocates_nothing():
    ours = np.zeros(100_000)
    a, b = fusile.from_dlpack(ours), computed(np.ones(100_000))
    with counting() as work:
        a += b
        a[...] = b * 5
    assert (work.allocations, work.launches) == (0, 2) and (ours == 5).all()


def test_reads_see_the_other_side_and_copies_do_not():
    ours = np.zeros(100)
    a = fusile.from_dlpack(ours)
    copy = a.copy()
    ours[:] = 4
    assert (a.sum(), a[3], copy.sum()) == (400, 4, 0)


def test_indices_that_the_other_side_changes_are_checked_again():
    ours = np.zeros(100, int)
    indices, x = fusile.from_dlpack(ours), fusile.arange(5)
    assert x[indices].sum() == 0
    ours[7] = 5
    with pytest.raises(IndexError):
        x[indices]


def test_shared_memory_is_never_taken_for_a_result():
    ours = np.zeros(100_000)
    assert (fusile.from_dlpack(ours) + 1).min() == 1
    result = fusile.from_dlpack(ours) + 1
    fusile.eval(result)
    assert not ours.any()


def test_the_source_lives_as_long_as_its_alias_and_no_longer():
    for share in SHARERS.values():
        ours = np.ones(1000)
        alive, alias = weakref.ref(ours), share(ours)
        pending = alias + 1
        del ours
        assert alive() is not None
        del alias
        assert alive() is None and pending.sum() == 2000


def test_what_cannot_be_written_is_read_only():
    frozen = sample()
    frozen.flags.writeable = False
    for source in [frozen, np.broadcast_to(frozen, (2, 4, 5, 6)), OldProducer(sample())]:
        a = fusile.from_dlpack(source)
        assert_same(a.reshape(-1, 4, 5, 6)[-1], frozen)
        with pytest.raises(ValueError, match="read-only"):
            a[0] = 1


def test_what_cannot_be_shared_is_refused_or_copied():
    unaligned = np.zeros(81, "u1")[1:].view("f8")
    with pytest.raises(ValueError, match="copy=False"):
        fusile.asarray([1, 2], copy=False)
    with pytest.raises(BufferError):
        fusile.from_dlpack(unaligned, copy=False)
    assert_same(fusile.from_dlpack(unaligned), unaligned)
    ours = np.zeros(3)
    fusile.from_dlpack(ours, copy=True)[:] = 1
    assert not ours.any()


def test_any_buffer_can_be_shared():
    numbers = array.array("i", [1, 2, 3])
    fusile.asarray(numbers, copy=False)[::2] *= 10
    assert numbers.tolist() == [10, 2, 30]


def test_a_kernel_writes_to_shared_memory():
    @fusile.kernel
    def count(k, out):
        i = k.parallel(out.shape[0])
        out[i] = i

    ours = np.zeros(100, int)
    count(fusile.from_dlpack(ours))
    assert_same(ours, np.arange(100))


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_every_dtype_goes_both_ways(dtype):
    want = sample(dtype)[1:, ::-1]
    a = fusile.from_dlpack(want)
    for export in [np.from_dlpack(a), np.asarray(memoryview(a))]:
        assert_same(export, want)
        assert np.shares_memory(export, want)


@pytest.mark.parametrize("wrap", [lambda a: a, OldProducer])
def test_an_export_shares_with_its_array_alone(wrap):
    a = computed(np.arange(100))
    pending, copy, snapshot = a + 1, a.copy(), np.array(a)
    export = np.from_dlpack(wrap(a[::2]))
    a[2] = -1
    a *= 2
    assert export[:3].tolist() == [0, -2, 8]
    np.from_dlpack(a)[:] = 7
    assert a.tolist() == [7] * 100
    for earlier in [pending - 1, copy, snapshot]:
        assert_same(earlier, np.arange(100))


def test_an_export_needs_no_copy_and_frees_its_memory():
    gc.collect()
    before = fusile.stats()["live_bytes"]
    a = computed(np.ones(1000))
    with counting() as work:
        exports = [
            a.__dlpack__(),
            a.__dlpack__(max_version=(1, 0)),
            np.from_dlpack(a),
            memoryview(a),
        ]
    del a
    assert work.allocations == 0 and fusile.stats()["live_bytes"] == before + 8000
    exports.clear()
    assert fusile.stats()["live_bytes"] == before


def test_an_array_is_lazy_again_when_its_exports_have_gone():
    a = computed(np.zeros(100_000))
    export = np.from_dlpack(a)
    pending = a + 1
    a[::2] = 5
    assert export[0] == 5
    earlier = a * 2
    del export
    with counting() as work:
        a[1:] += 1
        a *= 2
    assert work.launches == 0
    assert [x[:3].tolist() for x in (a, earlier, pending)] == [[10, 2, 12], [10, 0, 10], [1, 1, 1]]


def test_read_only_arrays_export_as_such():
    a = computed(np.arange(100))
    wide = fusile.broadcast_to(a, (2, 100))
    assert not np.from_dlpack(wide).flags.writeable
    assert not np.shares_memory(np.from_dlpack(OldProducer(wide)), np.asarray(a))
    np.from_dlpack(a, copy=True)[:] = 0
    assert_same(a, np.arange(100))
    for refused in [lambda: wide.__dlpack__(copy=False), lambda: a.__dlpack__(dl_device=(2, 0))]:
        with pytest.raises(BufferError):
            refused()


def test_the_buffer_protocol():
    a, want = computed(sample()) * 2, sample() * 2
    assert not memoryview(a).readonly and memoryview(a.T).tolist() == want.T.tolist()
    assert hashlib.sha1(a[1]).digest() == hashlib.sha1(want[1]).digest()
    target = fusile.zeros(want.shape)
    pending = target + 1
    io.BytesIO(want.tobytes()).readinto(target)
    assert_same(target, want)
    assert pending.max() == 1
    with pytest.raises(BufferError):
        memoryview(fusile.ones(2, "bfloat16"))


def test_an_empty_array_needs_no_copy():
    assert np.from_dlpack(fusile.zeros(0), copy=False).shape == (0,)
    assert "dltensor" in repr(fusile.zeros(0).__dlpack__(copy=False))
