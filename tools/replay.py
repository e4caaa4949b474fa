"""Shows whether a change to Fusile alters any kernel that it generates.

    python tools/replay.py record before.txt     # with the old build installed
    python tools/replay.py compare before.txt    # with the new one

The corpus is the benchmark's workloads and seeded random programs. Each is planned for every class
of CPU and every GPU target, at the usual and the miniature sizes. A listing has a line for each
plan, with a hash of each kernel: of its IR for a CPU, and of its code for a GPU. `PYTHONPATH`
selects another checkout's build.
"""

import argparse
import contextlib
import hashlib
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import fusile
from fusile._testing import lazy_scalars, options

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "bench"), str(ROOT / "tests" / "python")]

import applications  # noqa: E402, F401  (It registers its workloads.)
from differential import find_disagreement  # noqa: E402
from differential.run import ERRORS, Run  # noqa: E402
from workloads import WORKLOADS  # noqa: E402

CPUS = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"]
# Their code is printed with no help from LLVM, which takes far longer than planning.
PRINTED_GPUS = ["spirv", "msl"]
ASSEMBLED_GPUS = ["sm_80", "sm_90", "gfx908", "gfx90a", "gfx942"]
SEEDS = range(100)

# The name of a plan, and the hashes of its kernels.
Entry = tuple[str, str]


def kernels(array: fusile.Array, target: str, miniature: bool) -> list[bytes]:
    """The kernels that would compute `array` on `target`."""
    cpu = target if target in CPUS else None
    # Planning a selection runs the kernel that counts it, whose code may not be the host's.
    with options(immediate="never", interpret=True, cpu=cpu, miniature=miniature):
        if target in CPUS:
            sections = re.split(r"\n\nkernel \d+: ", fusile.explain(array).details)
            return [section.encode() for section in sections[1:]]
        try:
            return [kernel.code for kernel in fusile.emit(array, target)]
        except ValueError as refusal:
            return [str(refusal).encode()]


def plans(name: str, array: fusile.Array, targets: Sequence[str]) -> Iterator[Entry]:
    """The entries of `array`, for each of `targets` at both sizes."""
    for target in targets:
        for miniature in (False, True):
            codes = kernels(array, target, miniature)
            hashes = [hashlib.blake2b(code, digest_size=4).hexdigest() for code in codes]
            yield f"{name} {target} {'miniature' if miniature else 'usual'}", " ".join(hashes)


def workloads() -> Iterator[Entry]:
    """Each workload for all the cheap targets, and for one of the others in turn."""
    for number, (name, workload) in enumerate(WORKLOADS.items()):
        inputs = [fusile.ones(shape, dtype=dtype) for shape, dtype in workload.inputs]
        fusile.eval(*inputs)
        with lazy_scalars():
            results = workload.program(fusile, *inputs)
        targets = [*CPUS, *PRINTED_GPUS, ASSEMBLED_GPUS[number % len(ASSEMBLED_GPUS)]]
        for at, result in enumerate(results if isinstance(results, tuple) else [results]):
            yield from plans(f"{name}.{at}", result, targets)


def random_program(seed: int) -> Iterator[Entry]:
    """The arrays that a random program checks, for one CPU and one GPU."""
    lines: list[str] = []
    checked: list[object] = []
    find_disagreement(seed, "odd", {"immediate": "always"}, before_each=lines.append)
    names = Run().fusile | dict.fromkeys(["force", "begin_fuse", "end_fuse"], lambda *_: None)
    names |= dict.fromkeys(["check", "check_close"], lambda array, *_: checked.append(array))
    with options(immediate="never", interpret=True), lazy_scalars():
        for line in lines:
            with contextlib.suppress(*ERRORS, NameError):
                exec(line, names)
    targets = [CPUS[seed % len(CPUS)], PRINTED_GPUS[seed % len(PRINTED_GPUS)]]
    for at, array in enumerate(checked):
        if type(array) in (fusile.ndarray, fusile.Array):
            yield from plans(f"seed{seed}.{at}", array, targets)


def listing() -> dict[str, str]:
    """The hashes of each plan that has kernels."""
    entries = [*workloads(), *(entry for seed in SEEDS for entry in random_program(seed))]
    return {name: hashes for name, hashes in entries if hashes}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("listing", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    new = listing()
    if arguments.action == "record":
        arguments.listing.write_text("".join(f"{name}: {new[name]}\n" for name in new))
        print(f"recorded {len(new)} plans")
        return 0

    old = dict(line.split(": ") for line in arguments.listing.read_text().splitlines())
    changed = [name for name in old | new if old.get(name) != new.get(name)]
    for name in changed:
        print(f"{name}: {old.get(name, 'nothing')} -> {new.get(name, 'nothing')}")
    print(f"{len(changed)} of {len(old | new)} plans changed")
    return 1 if changed else 0


if __name__ == "__main__":
    sys.exit(main())
