"""Tries an installed package. With --bundled, it must use its own LLVM, and Rust must be absent."""

import importlib.metadata
import shutil
import sys
from pathlib import Path

import fusile
import fusile.fields

package = Path(fusile.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve()), f"{package} is not the installed package"
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()

total = fusile.jit(lambda x: (x * 2).sum())
assert int(total(fusile.arange(1000))) == 999_000 and fusile.stats()["compiles"] > 0
assert fusile.linalg.solve([[2, 0], [0, 4]], [2, 2]).tolist() == [1, 0.5]
assert fusile.random.Key(0).bits().item() == 0x6B200159_99BA4EFE

if "--bundled" in sys.argv:
    assert not any(map(shutil.which, ["rustc", "cargo", "ld.lld"]))
    maps = Path("/proc/self/maps").read_text().splitlines()
    mapped = {Path(line.split(maxsplit=5)[5]).parent for line in maps if "libLLVM" in line}
    assert mapped == {package / "_llvm/lib"}, f"LLVM was loaded from {mapped}"

    work = fusile.sin(fusile.arange(100_000.0))
    assert b".entry" in fusile.emit(work, "sm_80")[0].code
    assert fusile.emit(work, "gfx90a")[0].code.startswith(b"\x7fELF")
    assert "LLVM-exception.txt" in {file.name for file in importlib.metadata.files("fusile")}

print(f"{package} works.")
