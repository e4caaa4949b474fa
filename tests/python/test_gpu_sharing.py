"""Memory that Fusile shares with another library on CUDA and ROCm.

The other library is written here, on the drivers' double, and passes what PyTorch, CuPy and JAX do.
No command runs before something waits for it, so a missing order of streams gives a wrong value.
"""

import ctypes
import gc
import os
from ctypes import POINTER, byref, c_int32, c_int64, c_size_t, c_uint64, c_void_p

import fusile
import numpy as np
import pytest
from support import assert_same, counting

pytestmark = pytest.mark.cpu

CALLS = {
    "allocate": ("cuMemAlloc_v2", "hipMalloc"),
    "allocate_pinned": ("cuMemHostAlloc", "hipHostMalloc"),
    "copy_in": ("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"),
    "copy_out": ("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"),
    "create_stream": ("cuStreamCreate", "hipStreamCreateWithFlags"),
    "await_stream": ("cuStreamSynchronize", "hipStreamSynchronize"),
    "create_event": ("cuEventCreate", "hipEventCreateWithFlags"),
    "record_event": ("cuEventRecord", "hipEventRecord"),
    "follow_event": ("cuStreamWaitEvent", "hipStreamWaitEvent"),
}
Deleter = ctypes.CFUNCTYPE(None, c_void_p)
python = ctypes.PyDLL(None)
python.PyCapsule_New.restype = ctypes.py_object
python.PyCapsule_GetPointer.restype = c_void_p


class Managed(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = [
        ("version", c_int32 * 2),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("data", c_size_t),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", ctypes.c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    ]


class Peer:
    """Another library, of `float32`. Its own `stream` does not wait for the default one."""

    def __init__(self, device):
        self.device, self.is_amd = device, device == "rocm"
        self.code = (10 if self.is_amd else 2, 0)
        self.driver = ctypes.CDLL(os.environ["FUSILE_CUDA"])
        self.stream = self.make("create_stream", 1)

    def call(self, name, *arguments):
        arguments = [c_size_t(x) if isinstance(x, int) else x for x in arguments]
        assert self.driver.cuInit(0) == self.driver.cuCtxPushCurrent_v2(1) == 0
        status = getattr(self.driver, CALLS[name][self.is_amd])(*arguments)
        assert (status, self.driver.cuCtxPopCurrent_v2(byref(c_size_t()))) == (0, 0)

    def make(self, name, *arguments):
        self.call(name, byref(result := c_size_t()), *arguments)
        return result.value

    def pinned(self, count):
        return np.ctypeslib.as_array(
            (ctypes.c_float * count).from_address(self.make("allocate_pinned", 4 * count, 0))
        )

    def write(self, address, values, stream=0):
        staged = self.pinned(len(values))
        staged[:] = values
        self.call("copy_in", address, staged.ctypes.data, staged.nbytes, stream)

    def read(self, address, count, stream=0):
        staged = self.pinned(count)
        self.call("copy_out", staged.ctypes.data, address, staged.nbytes, stream)
        self.call("await_stream", stream)
        return staged.tolist()

    def array(self, values, stream=0):
        address = self.make("allocate", 4 * len(values))
        self.write(address, values, stream)
        return address


class Tensor:
    """The peer's producer of DLPack, whose elements are written in its own stream."""

    def __init__(self, peer, values, shape, strides, offset=0):
        self.peer, self.deleted, self.start = peer, 0, peer.array(values, peer.stream)
        self.layout = [(c_int64 * len(shape))(*x) for x in (shape, strides)]
        self.header = Managed(
            (1, 1),
            None,
            Deleter(self.delete),
            0,
            self.start + 4 * offset,
            peer.code,
            len(shape),
            (2, 32, 1, 0),
            *self.layout,
        )

    def delete(self, _):
        self.deleted += 1

    def __dlpack_device__(self):
        return self.peer.code

    def __dlpack__(self, *, stream, max_version, dl_device, copy):
        event = self.peer.make("create_event", 2)
        self.peer.call("record_event", event, self.peer.stream)
        self.peer.call("follow_event", stream, event, 0)
        return python.PyCapsule_New(byref(self.header), b"dltensor_versioned", None)


def header_of(capsule):
    return Managed.from_address(
        python.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor_versioned")
    )


@pytest.fixture(params=["cuda", "rocm"])
def peer(request):
    return Peer(request.param)


def test_an_export_is_ready_in_the_consumers_stream(peer):
    x = fusile.arange(12, dtype="float32", device=peer.device).reshape(3, 4) * 2
    with counting() as work:
        capsule = x[1:, ::2].__dlpack__(stream=peer.stream, max_version=(1, 0))
    header = header_of(capsule)
    assert (tuple(header.device), header.flags) == (x.__dlpack_device__(), 0) == (peer.code, 0)
    assert (header.shape[:2], header.strides[:2]) == ([2, 2], [4, 2])
    assert peer.read(header.data, 3, peer.stream) == [8, 10, 12]
    assert work.uploaded_bytes == work.downloaded_bytes == 0


def test_each_side_sees_the_others_writes_in_program_order(peer):
    x = fusile.zeros(4, "float32", device=peer.device)
    earlier = x + 1
    capsule = x.__dlpack__(stream=None, max_version=(1, 0))
    address, before = header_of(capsule).data, x + 2
    peer.write(address, [1, 2, 3, 4])
    after = x * 10
    x[1:] += x[:-1]
    x[0] = 9
    assert peer.read(address, 4) == [9, 3, 5, 7]
    peer.write(address, [0, 0, 0, 6])
    assert (earlier.tolist(), before.tolist(), after.tolist()) == (
        [1] * 4,
        [2] * 4,
        [10, 20, 30, 40],
    )
    assert (x[3].item(), np.asarray(x).tolist()) == (6, [0, 0, 0, 6])

    del capsule
    with counting() as work:
        x += 1
        later = x * 2
    assert work.launches == 0, "it is lazy again"
    assert later.tolist() == [2, 2, 2, 14]


def test_exported_memory_outlives_its_array(peer):
    capsule = fusile.full(4, 5, "float32", device=peer.device).__dlpack__(max_version=(1, 0))
    gc.collect()
    fusile.eval(fusile.arange(4, dtype="float32", device=peer.device))
    assert peer.read(header_of(capsule).data, 4) == [5] * 4


def test_a_copy_is_exported_if_asked_for_or_needed(peer):
    x = fusile.ones(4, "float32", device=peer.device)
    for source, copy in [(x, True), (x.sum() / 4, None)]:
        capsule = source.__dlpack__(max_version=(1, 0), copy=copy)
        header = header_of(capsule)
        assert (header.flags, peer.read(header.data, 1)) == (2, [1])
        peer.write(header.data, [7])
        assert source.max() == 1
    empty = x[:0].__dlpack__(max_version=(1, 0))
    assert (header_of(empty).data, tuple(header_of(empty).device)) == (0, peer.code)
    assert np.from_dlpack(x, device="cpu").tolist() == [1] * 4


def test_streams_that_the_standard_forbids_are_refused(peer):
    x = fusile.ones(4, device=peer.device)
    for stream in [-2, *([1, 2] if peer.is_amd else [0])]:
        with pytest.raises(ValueError, match="is not a stream"):
            x.__dlpack__(stream=stream)
    with pytest.raises(BufferError, match="cannot be exported"):
        x.__dlpack__(dl_device=(peer.code[0], 1))


@pytest.mark.parametrize("take", [fusile.from_dlpack, fusile.asarray])
@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [((4, 6), (6, 1), 0), ((6, 4), (1, 6), 0), ((2, 3), (-7, 2), 9), ((), (), 3)],
)
def test_an_import_shares_memory_and_waits_for_the_producer(peer, take, shape, strides, offset):
    memory = np.arange(24, dtype="float32")
    want = np.lib.stride_tricks.as_strided(memory[offset:], shape, [4 * x for x in strides])
    tensor = Tensor(peer, memory, shape, strides, offset)
    with counting() as work:
        x = take(tensor)
        doubled = x * 2
    assert (x.device, work.uploaded_bytes, work.downloaded_bytes) == (peer.device, 0, 0)
    x += 100
    assert_same(doubled, want * 2)
    want += 100
    assert peer.read(tensor.start, 24) == memory.tolist()
    assert tensor.deleted == 0
    del x
    assert tensor.deleted == 1


def test_an_import_is_copied_if_asked_for_or_needed(peer):
    tensor, repeated = Tensor(peer, [1, 2], (2,), (1,)), Tensor(peer, [1, 2], (3, 2), (0, 1))
    copy, broadcast = fusile.from_dlpack(tensor, copy=True), fusile.from_dlpack(repeated)
    peer.write(tensor.start, [0, 0])
    copy += 1
    assert (copy.tolist(), peer.read(tensor.start, 2)) == ([2, 3], [0, 0])
    assert broadcast.tolist() == [[1, 2]] * 3 and not broadcast.flags.writeable
    with pytest.raises(BufferError, match="overlap"):
        fusile.from_dlpack(repeated, copy=False)


def test_the_cuda_array_interface_is_given():
    peer, x = Peer("cuda"), fusile.arange(6, dtype="float32", device="cuda").reshape(2, 3)
    interface = x.T.__cuda_array_interface__
    (address, is_read_only), stream = interface.pop("data"), interface.pop("stream")
    assert interface == {"version": 3, "shape": (3, 2), "strides": (4, 12), "typestr": "<f4"}
    x += 1
    assert (peer.read(address, 2, stream), is_read_only) == ([1, 2], False)
    others = [fusile.ones(2, device="cpu"), fusile.ones(2, device="rocm"), x.astype("bfloat16")]
    assert not any(hasattr(other, "__cuda_array_interface__") for other in others)


def test_the_cuda_array_interface_is_taken():
    peer = Peer("cuda")
    address = peer.array([1, 2, 3, 4], peer.stream)

    class Described:
        def __init__(self, **changes):
            usual = {
                "version": 3,
                "shape": (3,),
                "typestr": "<f4",
                "data": (address + 4, False),
                "stream": peer.stream,
            }
            self.__cuda_array_interface__ = usual | changes

    x = fusile.asarray(Described())
    first = fusile.asarray(Described(data=(address, True), strides=(0,)))
    x *= first + 1
    assert fusile.shares_memory(x, fusile.asarray(Described())) and not fusile.shares_memory(
        x, first
    )
    assert (x.device, peer.read(address, 4)) == ("cuda", [1, 4, 6, 8])
    assert fusile.asarray(Described(shape=(0, 2), data=(0, False))).shape == (0, 2)
    with pytest.raises(ValueError, match="read-only"):
        fusile.asarray(Described(data=(address, True)))[0] = 1
    with pytest.raises(ValueError, match="has no memory at"):
        fusile.asarray(Described(data=(8, False)))
    with pytest.raises(BufferError, match="mask"):
        fusile.asarray(Described(mask=x))
