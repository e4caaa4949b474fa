"""Starts jobs with `mpiexec`, under MPICH and Open MPI. None may hang."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from fusile.fields import NetCDFReader

pytestmark = pytest.mark.cpu

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
LIBRARIES = ["mpich", "openmpi"]
long = pytest.mark.long


def mpiexec(library, ranks, *arguments, program=sys.executable, seconds=120, **variables):
    """The job's status and all that it printed. To pass the time limit is an error."""
    command = [ROOT / "scripts/mpi", library, "mpiexec", "-n", ranks, program, *arguments]
    environment = {**os.environ, "FUSILE_TIER": "auto", **variables}
    with subprocess.Popen(
        [*map(str, command)],
        cwd=HERE.parent,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        try:
            output, _ = job.communicate(timeout=seconds)
        finally:
            # The launcher passes this on to its ranks.
            job.terminate()
    return job.returncode, output


def succeed(*arguments, **options):
    status, output = mpiexec(*arguments, **options)
    assert status == 0, output
    return output


def in_step(library, ranks, *choice, **variables):
    options = ["-q", "-x", "-p", "no:cacheprovider", HERE / "on_ranks.py", *choice]
    succeed(library, ranks, "-m", "pytest", *options, seconds=1200, **variables)


def each_library(short):
    """`short` marks the library under which a case belongs in the short suite."""
    return [pytest.param(name, marks=[] if name == short else long) for name in LIBRARIES]


@pytest.mark.parametrize("library", each_library("openmpi"))
@pytest.mark.parametrize("ranks", [2, *(pytest.param(n, marks=long) for n in (3, 4, 6))])
def test_what_ranks_do_in_step(library, ranks):
    in_step(library, ranks, *["-m", ""] * (ranks > 2))


@pytest.mark.parametrize("library", each_library("mpich"))
def test_random_programs_have_the_same_bits_on_any_number_of_ranks(library):
    assert "12 programs agree" in succeed(library, 6, HERE / "programs.py", 12)


@long
@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("tier, count", [("auto", 300), ("compiled", 30)])
def test_many_random_programs(library, tier, count):
    succeed(library, 6, HERE / "programs.py", count, 1000, seconds=1800, FUSILE_TIER=tier)


@pytest.mark.parametrize("choice", ["corner or travel", pytest.param("", marks=long)])
def test_ranks_on_several_nodes(choice):
    in_step("mpich", 4, "-k", choice or "not cores", MPIR_CVAR_NUM_CLIQUES="4")


@long
def test_the_messages_of_a_rank_with_neighbours_all_around():
    in_step("mpich", 9, "-k", "messages_of_a_step")


@pytest.mark.parametrize("library", each_library("openmpi"))
def test_the_manuals_example(library):
    [script] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/ranks.md").read_text(), re.DOTALL)
    outputs = {succeed(library, ranks, "-c", script) for ranks in (1, 3)}
    assert len(outputs) == 1 and "(300, 200, 20)" in outputs.pop()


@long
@pytest.mark.parametrize("device", ["sim:sm_80", "cuda", "vulkan"])
def test_ranks_on_gpus(device):
    in_step("mpich", 2, "-k", "not (files or store or cores)", FUSILE_DEVICE=device)


DISAGREE = "disagree about a grid or an expression"
FAILURES = {
    "exception": "rank 1 has failed:*ZeroDivisionError: only this rank",
    "exception_in_a_formula": "rank 1 has failed:*ZeroDivisionError",
    "failed_check_in_a_replay": "rank 1 has failed:*IndexError",
    "exit_with_a_message": "only this rank*rank 1 has ended, while",
    "early_end": "rank 1 has ended, while",
    "another_stencil": f"failures.py:*{DISAGREE}",
    "another_field": DISAGREE,
    "another_statistic": DISAGREE,
    "another_number": DISAGREE,
    "another_number_of_steps": DISAGREE,
    "values_on_one_rank": DISAGREE,
    "interrupt": "rank 1 has failed:*KeyboardInterrupt",
}
SHORT = {"exception": "openmpi", "exit_with_a_message": "mpich", "another_stencil": "mpich"}


@pytest.mark.parametrize(
    "library, name",
    [
        pytest.param(*x.values, name, marks=x.marks)
        for name in FAILURES
        for x in each_library(SHORT.get(name))
    ],
)
def test_a_failure_ends_the_job_and_says_why(library, name):
    status, output = mpiexec(library, 3, HERE / "failures.py", name)
    assert status != 0 and all(part in output for part in FAILURES[name].split("*")), output


@pytest.mark.parametrize("library", each_library(None))
def test_every_rank_hears_of_a_disagreement(library):
    assert succeed(library, 3, HERE / "failures.py", "caught_on_every_rank").count(DISAGREE) == 3


@pytest.mark.parametrize("library", each_library(None))
def test_a_slow_rank_is_no_failure(library):
    assert succeed(library, 3, HERE / "failures.py", "late_but_not_lost") == ""


@pytest.mark.parametrize("library", each_library("mpich"))
@pytest.mark.parametrize("save", ["save_netcdf", "save_zarr"])
@pytest.mark.parametrize(
    "victim, delay", [(1, 0.2), *(pytest.param(n % 3, 0.07 * n, marks=long) for n in range(5))]
)
def test_a_killed_job_leaves_a_whole_checkpoint(library, save, victim, delay, tmp_path):
    arguments = "killed_while_saving", save, tmp_path / "checkpoint", victim, delay
    assert mpiexec(library, 3, HERE / "failures.py", *arguments)[0] != 0
    checkpoint = NetCDFReader(tmp_path / "checkpoint")
    [number] = np.unique([checkpoint.field(name).values for name in "ab"])
    assert number >= 1


@long
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_ocean_example_goes_on_with_another_number_of_ranks(library, tmp_path):
    def run(ranks, name, days):
        options = ["--size", 25, 17, 4, "--every", 1, "--days", days, "--output", tmp_path / name]
        return succeed(library, ranks, ROOT / "examples/gyre.py", "--mpi", *options)

    run(1, "alone", 2), run(3, "shared", 1)
    assert run(2, "shared", 2).count("going on from day 1") == 1
    for suffix in (".nc", ".checkpoint.nc", ".png"):
        shared, alone = (tmp_path / f"{name}{suffix}" for name in ("shared", "alone"))
        assert shared.read_bytes() == alone.read_bytes()


@long
@pytest.mark.parametrize("library", LIBRARIES)
def test_the_flow_example_agrees_with_one_rank(library, tmp_path):
    for ranks in (1, 3):
        options = ["--levels", 16, "--time", 8, "--output", tmp_path / str(ranks)]
        succeed(library, ranks, ROOT / "examples/shear_layer.py", "--mpi", *options)
    alone, shared = (NetCDFReader(tmp_path / f"{n}.nc").field("u").values for n in (1, 3))
    np.testing.assert_allclose(shared, alone, 0, 1e-5)


@long
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_rust_program(library):
    clang, script = ROOT / ".tools/clang", ROOT / "scripts/mpi"
    subprocess.run([ROOT / "scripts/conda-forge", clang, "clang", "libclang"], check=True)
    environment = {
        **os.environ,
        "LIBCLANG_PATH": str(clang / "lib"),
        "CLANG_PATH": str(clang / "bin/clang"),
        "MPICC": str(ROOT / ".tools" / library / "bin/mpicc"),
    }
    example = ["-p", "fusile-fields", "--example", "ranks", "--features", "mpi"]
    # The bindings are those of one MPI, and cargo cannot tell that this has changed.
    for command in (
        ["clean", "-p", "mpi-sys"],
        ["clippy", *example, "--", "-D", "warnings"],
        ["build", *example],
    ):
        subprocess.run([script, library, "cargo", *command], cwd=ROOT, env=environment, check=True)
    program = ROOT / "target/debug/examples/ranks"
    [line] = {succeed(library, ranks, program=program) for ranks in (1, 2, 3, 4, 6)}
    assert line.startswith("[61, 47, 1] cells hold 940.000000000")
