"""Whatever is wrong with the kept kernels, it is a miss and never a wrong kernel."""

import re
from concurrent.futures import ThreadPoolExecutor

import fusile
import pytest
from support import run_python

pytestmark = pytest.mark.cpu

SQUARES, DOUBLES = "x * x", "x + x"
SUMS = {SQUARES: 332833500, DOUBLES: 999000}


def compiles(folder, terms=SQUARES):
    """How many kernels a new process compiles, to get the right sum."""
    source = f"x = fusile.arange(1000); print(int(({terms}).sum()), fusile.stats()['compiles'])"
    total, count = map(int, run_python(source, FUSILE_CACHE_DIR=str(folder)).split())
    assert total == SUMS[terms]
    return count


def test_a_second_process_compiles_nothing_unless_the_file_is_truncated(tmp_path):
    assert (compiles(tmp_path), compiles(tmp_path)) == (1, 0)
    (file,) = (tmp_path / "kernels").iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert (compiles(tmp_path), compiles(tmp_path)) == (1, 0)


def test_a_folder_that_cannot_be_written():
    # Permissions would not stop the superuser.
    assert (compiles("/dev/null"), compiles("/proc/self")) == (1, 1)


def test_eight_processes_write_at_once(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(compiles, [tmp_path] * 8, [SQUARES, DOUBLES] * 4)) >= 2
    assert len(list((tmp_path / "kernels").iterdir())) == 2
    assert (compiles(tmp_path, SQUARES), compiles(tmp_path, DOUBLES)) == (0, 0)


def test_a_file_is_only_for_its_own_kernel_version_and_processor(tmp_path):
    assert (compiles(tmp_path, SQUARES), compiles(tmp_path, DOUBLES)) == (1, 1)
    files = {file: file.read_bytes() for file in (tmp_path / "kernels").iterdir()}
    # A file holds its whole key, which is compared, and which starts with these.
    for contents in files.values():
        key = contents[8:].partition(b"\n")[0].decode()
        assert key.startswith(f"{fusile.__version__} ") and re.search("x86-64|aarch64|LLVM", key)
    for file, contents in zip(files, reversed(files.values()), strict=True):
        file.write_bytes(contents)
    assert (compiles(tmp_path, SQUARES), compiles(tmp_path, DOUBLES)) == (1, 1)


def test_trimming_removes_old_kernels_and_spares_the_files_of_others(tmp_path):
    assert compiles(tmp_path, SQUARES) == 1
    (kernel,) = (tmp_path / "kernels").iterdir()
    theirs = [kernel.with_name("results.bin"), kernel.with_name("0123456789abcdef")]
    for path in [kernel, *theirs]:
        with open(path, "ab") as file:
            file.truncate(300 << 20)
    assert compiles(tmp_path, DOUBLES) == 1
    assert not kernel.exists() and all(path.exists() for path in theirs)
    assert compiles(tmp_path, DOUBLES) == 0
