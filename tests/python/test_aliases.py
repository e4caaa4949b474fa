"""An alias in NumPy is one in Fusile, in both directions, and sharing costs only what it must."""

import ctypes
import gc
import io
import multiprocessing
import struct
import weakref

import fusile
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import assert_same, computed, counting, run_python

cpu = pytest.mark.cpu
# One that is computed at the call, one that is copied, and one that is evaluated at its line.
SIZES = [6, 3000, 120_000]

VIEWS = [
    "xp.asarray(n)",
    "xp.asanyarray(n, float)",
    "xp.ascontiguousarray(n)",
    "xp.array(n, copy=None)",
    "xp.ravel(n)",
    "xp.reshape(n, (2, -1))",
    "xp.atleast_2d(n)",
    "xp.transpose(n)",
    "xp.flip(n)[::2]",
    "xp.real(n)",
    "xp.squeeze(n)",
    "xp.split(n, 2)[1]",
    "xp.frombuffer(n)",
    "xp.asarray(memoryview(n))",
    "xp.asarray(n[1, ...])",
]


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_of_numpys_array_sees_its_writes_and_makes_its_own(view):
    ours, theirs = np.arange(3000.0), np.arange(3000.0)
    got, want = eval(view, {"xp": fusile, "n": ours}), eval(view, {"xp": np, "n": theirs})
    assert type(got) is fusile.ndarray
    for source, alias in [(ours, got), (theirs, want)]:
        source *= 2
        alias += 1
    assert_same(ours, theirs)
    assert_same(got, want)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    "read",
    [
        "a + 1",
        "a.copy()",
        "a[::2].copy()",
        "a.sum(keepdims=True)",
        "a[a > 2]",
        "a[a > 2] * 2",
        "own[a > 2]",
        "own[flags]",
        "own + n",
        "a[:3, None] - own",
        "xp.where(flags, a, own)",
        "xp.concatenate([a, n])",
        "xp.sort(a)",
        "a.reshape(2, -1).T.ravel()",
        "a.astype('float32')",
        "xp.full((2, size), a)",
        "own.__setitem__(slice(1, None), a[:-1]) or own",
        "own.__setitem__(flags, a[flags]) or own",
        "own.__iadd__(n)",
    ],
)
def test_shared_memory_is_read_at_the_line_that_asks(read, size):
    def result(xp):
        n, flags = np.arange(size) % 7.0, np.arange(size) % 3 == 0
        scope = {"xp": xp, "n": n, "a": xp.asarray(n), "own": xp.ones(size), "size": size}
        value = eval(read, scope | {"flags": xp.asarray(flags)})
        n[:], flags[:] = -1, ~flags
        return value

    assert_same(result(fusile), result(np))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    "write", ["a[1:] = b[:-1]", "a[::-1] = b", "a[1:] += b[:-1]", "a += b[::-1]", "a[1:] = n[:-1]"]
)
def test_two_aliases_of_one_memory_overlap_as_views_do(write, size):
    ours, theirs = np.arange(size) % 7.0, np.arange(size) % 7.0
    exec(write, {"a": fusile.asarray(ours), "b": fusile.asarray(ours), "n": ours})
    exec(write, {"a": theirs, "b": theirs, "n": theirs})
    assert_same(ours, theirs)


def test_writes_reach_a_mapped_file(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 50)))
    fusile.asarray(fusile.load(tmp_path / "a.npy", mmap_mode="r+"))[0] = 1
    fusile.reshape(fusile.load(tmp_path / "a.npy", mmap_mode="r+"), -1)[-1] = 9
    assert np.load(tmp_path / "a.npy").sum() == 59


def test_an_archives_member_is_an_ndarray_that_takes_writes(tmp_path):
    fusile.savez(tmp_path / "a", a=fusile.zeros((4, 25)))
    with fusile.load(tmp_path / "a.npz") as archive:
        member = archive["a"]
    fusile.ravel(member)[::2] = 1
    assert isinstance(member, fusile.ndarray) and member.sum() == 50


def test_frombuffer_follows_shared_memory():
    shared = multiprocessing.RawArray("d", 2)
    view = fusile.frombuffer(shared)
    shared[0], view[1] = 5, 6
    assert view.tolist() == shared[:] == [5, 6]


@cpu
@pytest.mark.parametrize("shape", [(300, 400), (1, 20_000)])
def test_an_alias_is_lazy_once_it_is_the_only_holder(shape):
    source = np.ones(shape)
    a, other_view = fusile.asarray(source.T), source[0]
    del source
    assert "sharing stopped a fusion" in fusile.explain(a * 2 + 1)
    del other_view
    with counting() as work:
        a += 1
        result = a * 2 + 1
    assert work.launches == work.allocations == 0 and "sharing" not in fusile.explain(result)
    assert result.max() == 5


@cpu
def test_an_array_that_is_weakly_referred_to_is_still_shared():
    source = np.zeros(100)
    a, weak = fusile.asarray(source), weakref.ref(source)
    del source
    a += 1
    assert weak().sum() == 100


@cpu
def test_what_load_and_fallbacks_return_is_lazy_and_not_copied(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((300, 400)))
    with counting() as work:
        results = fusile.load(tmp_path / "a.npy") * 2, fusile.random.rand(300, 400) * 2
    assert work.launches == work.allocations == 0 and results[0].min() == 2


@cpu
def test_a_loop_over_shared_data_copies_only_what_it_reads():
    table, total = np.ones((500, 2000)), fusile.zeros(2000)
    shared = fusile.asarray(table)
    with counting() as work:
        for row in range(20):
            total = total + shared[row] * (table @ total)[row]
            shared[row, row] = total[0]
        fusile.eval(total)
    assert work.allocated_bytes < table.nbytes / 4


@cpu
def test_exporting_a_row_at_each_step_does_not_copy_the_array():
    a, kept = computed(np.ones((500, 2000))), []
    with counting() as work:
        for row in range(20):
            kept.append(a[row] * 2)
            np.asarray(a[row])[:] = 0
    assert work.allocated_bytes < a.nbytes / 4 and sum(kept).min() == 40


@cpu
def test_asking_about_a_mapped_file_does_not_load_it(tmp_path):
    mapped = np.memmap(tmp_path / "sparse", "f4", "w+", shape=(10**8,))
    with counting() as work:
        answers = fusile.shape(mapped), fusile.take(mapped, [5])[0], fusile.asarray(mapped)[[5]][0]
    assert answers == ((10**8,), 0, 0) and work.allocated_bytes < 1000


@cpu
def test_zeros_that_are_hardly_written_take_little_memory():
    source = """
        import numpy, resource
        a, b = fusile.zeros(10**8), fusile.zeros((10**4, 10**4), "int32")
        a[:1000], b[[1, 2], [3, 4]] = 1, 1
        print(a[5], numpy.asarray(a)[-1], b[1, 3], open("/proc/self/statm").read().split()[1])
    """
    *values, pages = run_python(source).split()
    assert values == ["1.0", "0.0", "1"] and int(pages) * 4096 < 300 << 20


EXPORTS = {
    "asarray": np.asarray,
    "memoryview": lambda x: np.asarray(memoryview(x)),
    "data": lambda x: np.asarray(x.data),
    "frombuffer": np.frombuffer,
    "buffer=": lambda x: np.ndarray(x.shape, buffer=x),
    "dlpack": np.from_dlpack,
    "interface": lambda x: np.ctypeslib.as_array(
        (ctypes.c_double * x.size).from_address(x.__array_interface__["data"][0])
    ),
    "ctypes": lambda x: np.ctypeslib.as_array(
        (ctypes.c_double * x.size).from_address(x[:].ctypes.data)
    ),
    "view": lambda x: x.view("int64").view(float),
    "masked": lambda x: x.view(np.ma.MaskedArray),
}


@cpu
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("export", EXPORTS.values(), ids=EXPORTS)
def test_an_export_is_an_alias_of_its_array_and_of_no_other(export, size):
    x = fusile.arange(float(size)) + 5
    earlier, copy = x * 2, x.copy()
    theirs = export(x)
    x[:] = x[::-1]
    later, other = x + 1, fusile.arange(float(size)) * -1
    fusile.eval(x, other)
    assert theirs[-1] == 5
    theirs[:] = 42
    want = np.arange(size) + 5.0
    for got, right in [(x, want * 0 + 42), (earlier, want * 2), (copy, want), (other, 5 - want)]:
        assert np.array_equal(got, right)
    assert_same(later, want[::-1] + 1)


@cpu
@pytest.mark.parametrize("shape", [(), (30, 40)])
def test_an_export_has_the_layout_that_the_array_claims(shape):
    x = (computed(np.ones(shape[::-1])).T * 2)[...].copy()
    theirs = np.asarray(x)
    theirs.reshape(-1)[-1] = 7
    assert theirs.strides == x.strides and x.max() == 7
    x += 1
    assert theirs.max() == 8


@cpu
def test_consumers_that_ignore_read_only_spare_copies():
    x = computed(np.ones(50))
    copy, later = x.copy(), x + 1
    exported = np.from_dlpack(fusile.broadcast_to(x, (2, 50)))
    ctypes.c_double.from_address(exported.ctypes.data).value = 99
    assert (x[0], copy[0], later[0]) == (99, 1, 2)
    backup = copy.copy()
    pytest.importorskip("scipy.linalg").solve(np.eye(50) * 4 + 1, copy, overwrite_b=True)
    assert backup.min() == 1


@cpu
def test_reading_into_an_array_again_spares_earlier_results():
    file, buffer, sums = io.BytesIO(bytes(range(200))), fusile.empty(100, "u1"), []
    while file.readinto(buffer):
        sums.append(buffer.sum(keepdims=True))
    assert np.concatenate(sums).tolist() == [4950, 14950]


@cpu
def test_a_round_trip_is_a_view_and_holds_no_chain():
    x = first = fusile.zeros(100)
    for _ in range(50_000):
        x = fusile.asarray(np.asarray(x))
    x += 1
    with counting() as work:
        result = first * 2
    assert work.launches == 0 and result.sum() == 200


@cpu
def test_a_broadcast_operand_leaves_the_layout_to_the_others():
    row = np.arange(16.0)
    for stretched in np.broadcast_to(row, (3, 16)), as_strided(row, (3, 16), (0, 8)):
        assert fusile.abs(stretched).strides == np.abs(stretched).strides == (128, 8)


@cpu
def test_another_byte_order_is_kept(tmp_path):
    assert fusile.arange(1, 4).astype(">i4").tobytes() == struct.pack(">3i", 1, 2, 3)
    assert fusile.array([0, 1, 0, 2], "u1").view(">u2").tolist() == [1, 2]
    assert fusile.dtype("<i4") != fusile.dtype(">i4")
    (tmp_path / "a").write_bytes(b"\1\2\3\4")
    fusile.fromfile(tmp_path / "a", ">i2").tofile(tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == b"\1\2\3\4"


def test_a_gpus_array_is_exported_as_a_copy_that_says_so():
    x = fusile.arange(4.0, device="sim:sm_80")
    assert not np.asarray(x).flags.writeable and np.from_dlpack(x, device="cpu").flags.writeable
    # This is what PyTorch asks, even when it is told to give a tensor on the CPU.
    with pytest.raises(BufferError, match=r"first, with to_device\('cpu'\)"):
        x.__dlpack__(stream=1, max_version=(1, 0))
    with pytest.raises(ValueError, match="to_device"):
        x.view("int64")


@cpu
def test_cudas_managed_memory_is_the_hosts():
    class Managed:
        def __dlpack__(self, **wishes):
            capsule = source.__dlpack__(max_version=(1, 0))
            pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
                ("PyCapsule_GetPointer", ctypes.pythonapi)
            )
            # The kind of device follows the header's 32 bytes and the data's address.
            ctypes.c_int.from_address(pointer(capsule, b"dltensor_versioned") + 40).value = 13
            return capsule

    source = np.zeros(3)
    fusile.from_dlpack(Managed())[:] = 1
    assert source.sum() == 3


@cpu
@pytest.mark.parametrize(
    "step",
    [
        fusile.fuse(lambda u: u * 0.5 + 1),
        lambda u: np.array(fusile.i0(u)),
        lambda u: np.array(fusile.sum([u], 0, out=None, where=True)),
        lambda u: np.array(fusile.pad(u, 0, "mean")),
        lambda u: fusile.save(io.BytesIO(), fusile.asarray(u) + 1) or u + 1,
    ],
    ids=["fuse", "missing", "composed", "refused", "saved"],
)
@pytest.mark.filterwarnings("ignore::fusile.FallbackWarning")
def test_arguments_and_results_are_freed_without_the_cycle_collector(step):
    u = step(np.ones(10_000))
    gc.collect()
    gc.disable()
    try:
        before = fusile.stats()["live_bytes"]
        for _ in range(5):
            old, u = weakref.ref(u), step(u)
            assert old() is None
        assert fusile.stats()["live_bytes"] == before
    finally:
        gc.enable()


@pytest.mark.parametrize("other", [(4, 2), (4,), (5, 1, 4, 2), (2, 5, 3, 4, 2)])
def test_a_products_stack_is_laid_out_as_its_operands_are(other):
    ours, theirs = (
        xp.ones((3, 5, 4, 6)).transpose(1, 0, 3, 2) @ xp.ones(other) for xp in (fusile, np)
    )
    assert ours.strides == theirs.strides
