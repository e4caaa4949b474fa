"""Past a limit, or a cap on memory, a call is refused: the process lives, and so do its arrays."""

import sys

import fusile
import pytest
from support import run_python

pytestmark = [pytest.mark.cpu, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

PRELUDE = """
import itertools, resource, warnings
import numpy as np, fusile as xp
from fusile.fields import *

warnings.simplefilter("ignore")
kept = xp.asarray(np.arange(1000.0), copy=True)

def cap(mebibytes):
    "Leaves so much more address space than is in use."
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (mebibytes << 20), resource.RLIM_INFINITY))

def nested(leaf, depth):
    return leaf if depth == 0 else [nested(leaf, depth - 1)] * 2

def line(cells):
    return Grid(cells, x=(0, 1), topology=(Periodic, Flat, Flat))

@xp.kernel
def vast(k, out):
    i = k.parallel(len(kept))
    value = out[i]
    for term in range(40_000):
        value = value * 1.5 + term
    out[i] = value

def outcome(source):
    try:
        result = eval(source)
        xp.eval(*[result] * isinstance(result, xp.Array))
    except Exception as error:
        return type(error).__name__
    return "done"
"""

PAST_A_LIMIT = [
    "xp.zeros((2**32, 2**32, 0))",
    "xp.zeros(range(10**12))",
    "kept.reshape(itertools.count())",
    "xp.tile(kept, (2**40, 2**40))",
    "xp.repeat(kept, 2**62)",
    "xp.pad(kept, 2**62)",
    "xp.fft.fft(kept, 2**62)",
    "xp.asarray(nested(0, 33))",
    "xp.split(kept, 2**40)",
    "xp.set_num_threads(1025)",
    "line(2**31)",
]

PAST_THE_CAP = [
    "xp.arange(10**9)",
    "xp.tile(kept, 10**6)",
    "xp.repeat(kept, 10**6)",
    "xp.pad(kept, 10**9, 'wrap')",
    "xp.bincount([10**9])",
    "xp.histogram(kept, 10**9)[0]",
    "xp.sort(xp.arange(10**9))",
    "xp.unique(xp.arange(10**9))",
    "xp.fft.fft(kept, 10**9)",
    "xp.fft.fft(kept, 4_000_037)",
    "xp.linalg.svd(xp.ones((10**5, 2)))",
    "xp.linalg.inv(xp.eye(10**5))",
    "xp.linalg.multi_dot([xp.eye(2)] * 10**5)",
    "xp.broadcast_to(1, 10**9).tolist()",
    "xp.zeros(2 * 10**7, 'float16').tolist()",
    "xp.zeros((2**40, 0)).tolist()",
    "xp.zeros(3 * 10**8, 'uint8').tobytes()",
    "str(xp.broadcast_to(1, (6,) * 20))",
    "repr(xp.zeros((2,) * 32))",
    "xp.asarray(range(10**12))",
    "xp.asarray(nested(0, 31))",
    "xp.asarray([0.5] * (3 * 10**7))",
    "xp.asarray([range(2**60)] * 2)",
    "xp.array(np.broadcast_to(1, 10**9))",
    "xp.concat([kept] * 10**7)",
    "xp.stack([kept] * 10**7)",
    "xp.array_split(kept, 2**40)",
    "kept + nested(0, 31)",
    "vast(kept.copy())",
    "line(2**31 - 1).nodes('x', Center)",
    "Field(line(2**31 - 1), (Center,) * 3, lambda x: x)",
    "Poisson(line(2**31 - 1))",
    "save_netcdf('/dev/null', {'c': Field(line(2**25), (Center,) * 3)})",
]


def test_each_refusal_leaves_the_process_and_its_arrays():
    cases = dict.fromkeys(PAST_A_LIMIT, "ValueError") | dict.fromkeys(PAST_THE_CAP, "MemoryError")
    source = f"""
xp.eval(kept.sum())
cap(500)
for number, source in enumerate({list(cases)}):
    print(source, file=__import__("sys").stderr)
    print(outcome(source))
    assert (kept + number).sum() == 1000 * (499.5 + number)
"""
    assert dict(zip(cases, run_python(PRELUDE + source).split(), strict=True)) == cases


@pytest.mark.parametrize(
    "array",
    [
        "xp.asarray(np.ones(2**17), copy=True)",
        "xp.asarray(kept[:999].tolist())",
        "kept[1:]",
        "-field",
    ],
    ids=["mapped", "allocated", "view", "field"],
)
def test_filling_memory_with_arrays_is_a_memory_error(array):
    source = f"""
xp.eval(kept.sum())
hoard, field = [None] * 10**7, Field(line(4), (Center,) * 3)
cap(100)
try:
    for at in range(len(hoard)):
        hoard[at] = {array}
except MemoryError:
    del hoard
    print(at > 10, int((kept * 2).max()))
"""
    assert run_python(PRELUDE + source) == "True 1998"


def test_a_full_process_can_still_compile(tmp_path):
    source = """
xp.eval(kept.sum())
cap(300)
hoard = []
for size in [2**24, 2**22, 2**20]:
    while outcome("hoard.append(xp.arange(size)) or hoard[-1]") == "done":
        pass
print(int(xp.tanh(hoard[0][:50]).argmin()), outcome("xp.arange(2**20)"))
"""
    assert run_python(PRELUDE + source, FUSILE_CACHE_DIR=str(tmp_path)) == "0 MemoryError"


def test_llvm_and_threads_start_only_with_room_and_are_tried_again(tmp_path):
    source = """
for room in [0, 8, 40, 150, 200, 230, 260, 300, 400, 600, 2000]:
    cap(room)
    print(outcome("xp.sin(xp.arange(2e6)).reshape(-1, 2**(room % 7)).sum(0)"))
print(len(__import__("os").listdir("/proc/self/task")) > 2)
"""
    environment = {"FUSILE_CACHE_DIR": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}
    *outcomes, has_threads = run_python(
        PRELUDE + source, FUSILE_NUM_THREADS="256", **environment
    ).split()
    assert outcomes[0] == "MemoryError" and outcomes[-1] == "done" and has_threads == "True"
    assert set(outcomes) == {"MemoryError", "done"}


def test_importing_takes_few_addresses():
    source = "print(open('/proc/self/statm').read().split()[0], __import__('mmap').PAGESIZE)"
    pages, page_size = map(int, run_python(source, OPENBLAS_NUM_THREADS="1").split())
    assert pages * page_size < 400 << 20


@pytest.mark.filterwarnings("ignore")
def test_a_mask_that_cannot_be_computed_is_an_ordinary_error_for_every_use():
    mask, small = fusile.arange(2**55) % 3 > 0, fusile.ones(3)
    selection = fusile.broadcast_to(fusile.ones(1), mask.shape)[mask]
    # Reductions never store the mask, and would go through all of it. The last two write a file.
    reductions = {"min", "max", "ptp", "sum", "prod", "mean", "var", "std", "all", "any"}
    skipped = reductions | {"__contains__", "tofile", "dump"}
    refused = set()

    def attempt(name, use, *arguments):
        try:
            use(*arguments)
        except MemoryError:
            refused.add(name)
        except Exception:  # A panic is none, and escapes.
            pass

    for name in set(dir(selection)) - skipped:
        attempt(name, getattr, selection, name)
        attempt(name, setattr, selection, name, 1)
        for arguments in [(), (0,), (small,), (0, 0), ("int8",)]:
            attempt(name, lambda name, given: getattr(selection, name)(*given), name, arguments)
        for arguments in [(selection,), (selection, 0), (0, selection), (slice(0), selection)]:
            attempt(name, lambda name, given: getattr(small.copy(), name)(*given), name, arguments)
    assert {"T", "size", "strides", "reshape", "copy", "__str__", "__dlpack__"} <= refused
    assert selection.dtype == fusile.float64
