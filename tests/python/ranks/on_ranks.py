"""Tests that every rank of one job runs in step. `test_jobs.py` starts that."""

import copy
import os
import pickle
import runpy
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import fusile as xp
import numpy as np
import pytest
from fields.common import CCC, FCC, B, C, P, island, noise, velocity
from fusile.fields import (
    WENO,
    Field,
    Flat,
    Grid,
    NetCDFReader,
    NetCDFWriter,
    Poisson,
    Value,
    ZarrWriter,
    advection,
    average,
    dx,
    dy,
    laplacian,
    save_netcdf,
    save_zarr,
)
from fusile.fields._ranks import Calls
from mpi4py import MPI
from support import DEVICE

from .programs import campaign, gradient

WORLD = MPI.COMM_WORLD
EXAMPLES = Path(__file__).parents[3] / "examples"
Model = runpy.run_path(EXAMPLES / "shear_layer.py")["Model"]
GYRE = runpy.run_path(EXAMPLES / "gyre.py")

both_ways = pytest.mark.parametrize("transform", [lambda f: f, xp.jit], ids=["eager", "jit"])


@pytest.fixture
def folder():
    """One that all the ranks share."""
    path = Path(WORLD.bcast(tempfile.mkdtemp() if WORLD.rank == 0 else None))
    yield path
    WORLD.barrier()
    if WORLD.rank == 0:
        shutil.rmtree(path)


def box(comm=WORLD, size=(13, 10, 3), topology=(P, P, B), **options):
    return Grid(size, extent=(1, 1, 1), topology=topology, comm=comm, **options)


def agree(function, tolerance=0.0):
    """`function` of a communicator gives the fields or the arrays that it does of none."""
    for got, want in zip(function(WORLD), function(None), strict=True):
        got, want = (np.asarray(getattr(x, "values", x)) for x in (got, want))
        assert np.abs(want).max() > 0
        np.testing.assert_allclose(got, want, 0, tolerance * np.abs(want).max(), equal_nan=False)


def traffic(work):
    """The exchanges of `work`, and this rank's messages and bytes."""
    before = xp.stats()
    work()
    return [xp.stats()[name] - before[name] for name in ("exchanges", "messages", "sent_bytes")]


def test_random_programs():
    assert campaign(range(4)) > 30


@pytest.mark.parametrize(
    "seed", [2, 3, *(pytest.param(n, marks=pytest.mark.long) for n in range(4, 60))]
)
def test_gradients_of_random_programs(seed):
    got, want = gradient(seed, WORLD), gradient(seed, None)
    tolerance = 1e-9 if want.dtype == float else 2e-3
    np.testing.assert_allclose(got, want, 0, tolerance * np.nanmax(abs(want)))


def test_each_rank_holds_a_part():
    whole = np.arange(390.0).reshape(13, 10, 3)
    c = Field(box(), CCC, whole)
    assert c.shape == c.values.shape == (13, 10, 3) and WORLD.allreduce(c.part.size) == 390
    np.testing.assert_array_equal(c.part, whole[np.ix_(*c.part_indices)])
    gathered = c.gather()
    assert np.array_equal(gathered, whole) if WORLD.rank == 0 else gathered is None


def test_values_are_the_whole_array_and_are_gathered_only_for_use():
    whole = np.arange(390.0).reshape(13, 10, 3)
    c = Field(box(), CCC, whole)
    before = c.values
    assert traffic(lambda: (xp.eval(c, c.values), c.set((2 * c).values))) == [0, 0, 0]
    assert before[12, 9, 2] == before.max() == xp.max(before) == np.max(before) == 389
    assert np.max(c) == 778 and np.array_equal(c.to_xarray(), 2 * whole)
    np.testing.assert_array_equal(1 + c.values - before, 1 + whole)
    np.testing.assert_array_equal(xp.jit(lambda: dx(c).values)(), dx(c).values)
    np.testing.assert_array_equal(
        xp.jit(lambda x: np.sqrt(x) + 1)(c.values), np.sqrt(2 * whole) + 1
    )
    np.testing.assert_array_equal(xp.grad(lambda x: np.sum(x * c.values))(before), 2 * whole)
    np.testing.assert_array_equal(copy.deepcopy(c).values, 2 * whole)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(c)


def test_the_split_exchanges_least():
    def ranks(size, topology=(B, B, B), **options):
        return tuple(map(len, box(size=size, topology=topology, **options).partition))

    count = WORLD.size
    assert ranks((100, 6, 1)) == (count, 1) and ranks((6, 100, 1)) == (1, count)
    assert ranks((50, 50, 1)) == {4: (2, 2), 6: (3, 2)}.get(count, (count, 1))
    assert ranks((100, 6, 1), partition=(1, count)) == (1, count)
    with pytest.raises(ValueError, match="cannot be split"):
        ranks((1, 1, 9))
    with pytest.raises(ValueError, match="does not suit"):
        ranks((9, 9, 1), partition=(count, 2))
    with pytest.raises(ValueError, match="does not give each"):
        ranks((9, 9, 1), partition=([1] * count, [9]))
    with pytest.raises(TypeError, match="mpi4py's"):
        box("world")


def test_only_what_is_read_and_has_changed_is_sent():
    grid = box(size=(8 * WORLD.size, 10, 3), partition=(WORLD.size, 1))
    a, b, out = noise(grid, CCC), noise(grid, CCC, 1), Field(grid, CCC)
    plane, sides = 10 * 3 * 8, min(2, WORLD.size - 1)
    assert traffic(lambda: out.set(a * b + dy(dy(a)))) == [0, 0, 0]
    assert traffic(lambda: dx(a).part) == [1, 1, plane]
    assert traffic(lambda: out.set(laplacian(a) + laplacian(b))) == [1, sides, 3 * plane]
    assert traffic(lambda: out.set(laplacian(a) - laplacian(b))) == [0, 0, 0]
    assert traffic(lambda: out.set(advection(a, (1, 0), WENO(5)))) == [1, sides, 4 * plane]
    b.window(x=0).set(1)
    assert traffic(lambda: dx(a + b).section(z=2).part) == [1, 1, plane // 3]


def test_a_corner_is_sent_only_if_it_is_read():
    if WORLD.size < 4:
        pytest.skip("there are no corners")
    c = noise(box(partition=(WORLD.size // 2, 2)), CCC)
    star, crossed = traffic(lambda: laplacian(c).part), traffic(lambda: dx(dy(c)).part)
    assert star[1] == min(2, WORLD.size // 2 - 1) + 1 and crossed == [1, 1, 3 * 8]


@both_ways
def test_the_interior_is_computed_while_messages_travel(transform, monkeypatch):
    if WORLD.Split_type(MPI.COMM_TYPE_SHARED).size > 1 and transform is not xp.jit:
        pytest.skip("within a node, only a replay does that")
    c = noise(box(size=(100 * WORLD.size, 50, 8), partition=(WORLD.size, 1)), CCC)
    step, receive, launched = transform(lambda: c.set(laplacian(c))), Calls.receive, []

    def watched(calls, address, size, peer, tag):
        request, before = receive(calls, address, size, peer, tag), xp.stats()["launches"]

        def test():
            launched.append(xp.stats()["launches"] - before)
            return request.Test()

        return request if peer is None else SimpleNamespace(Test=test)

    step()
    monkeypatch.setattr(Calls, "receive", watched)
    step()
    assert min(launched) >= 1


@pytest.mark.gpu
@pytest.mark.parametrize("accepts", [False, True])
def test_a_gpus_memory_goes_straight_to_an_mpi_that_accepts_it(accepts, monkeypatch):
    if not DEVICE.startswith("cuda"):
        pytest.skip("only the double's memory is also the host's, which this MPI needs")
    c = noise(box(partition=(WORLD.size, 1)), CCC)
    assert c.grid.device == xp.zeros(1).device == ["cuda", "cuda:1"][WORLD.rank % 2]
    monkeypatch.setattr(Calls, "ask", lambda calls, name: int(accepts))
    before = xp.stats()["downloaded_bytes"]
    slope = dx(c).part
    assert xp.stats()["downloaded_bytes"] - before == (0 if accepts else 10 * 3 * 8)
    np.testing.assert_array_equal(slope, dx(noise(box(None), CCC)).values[c.part_indices[0]])


GRIDS = {
    "periodic": lambda comm: box(comm, (12, 9, 5), (P, P, P)),
    "channel": lambda comm: box(comm, (11, 7, 2), (P, B, B)),
    "slice": lambda comm: box(comm, (14, 1, 5), (B, Flat, B)),
    "map": lambda comm: box(comm, (7, 8, 1), (B, P, Flat)),
    "stretched": lambda comm: Grid(
        (7, 6, 3), np.arange(8) ** 1.5, (0, 5), [0, 1, 3, 4], (P, B, B), comm=comm
    ),
    "sphere": lambda comm: Grid.latitude_longitude(
        (12, 7, 3), (0, 360), (-60, 70), (-1, 0), radius=3, comm=comm
    ),
    "island": lambda comm: island(comm=comm),
    "lakes": lambda comm: island(land=lambda x, y, z: abs(y - 4.5) < 0.2, comm=comm),
}


@pytest.mark.parametrize("kind", GRIDS)
def test_the_pressure_solve(kind):
    def projected(comm):
        grid = GRIDS[kind](comm)
        flow = velocity(grid, closed=True)
        return [Poisson(grid).project(*flow), Poisson(grid, -2.0).solve(noise(grid, CCC)), flow[0]]

    agree(projected, 1e-9 if kind in ("island", "lakes") else 1e-12)


@both_ways
def test_the_flow_model(transform):
    def stepped(comm):
        model = Model(box(comm, (9, 7, 4)), viscosity=0.01)
        for seed, field in enumerate(model.state):
            field.set(noise(field.grid, field.location, seed))
        step = transform(model.step)
        step(0.01), step(0.02)
        return model.state

    agree(stepped, 1e-12)


def ocean(comm, size=(14, 9, 4), **options):
    model = GYRE["Ocean"](GYRE["basin"](size, comm=comm, **options))
    for seed, field in enumerate((model.u, model.v)):
        field.set(0.05 * noise(field.grid, field.location, seed))
    return model


@both_ways
def test_the_ocean_model_has_the_same_bits(transform):
    def stepped(comm):
        model = ocean(comm)
        model.step = transform(model.step)
        model.run(3000)
        return model.state.values()

    agree(stepped)


def test_the_messages_of_a_step_of_the_ocean():
    """The manual's estimate of scaling rests on these."""
    ranks = (3, 3) if WORLD.size == 9 else (WORLD.size, 1)
    model = ocean(WORLD, (16 * ranks[0], 8 * ranks[1], 5), partition=ranks)
    step, substeps = xp.jit(model.step), model.surface.substeps
    step(600.0, 0.6)
    exchanges, messages, size = traffic(lambda: step(600.0, 0.6))
    across_a_border = 8 * (13 * 5 + 7 + 2 * substeps)
    if WORLD.size == 9:
        middle = WORLD.bcast([exchanges, messages, size], 4)
        assert middle == [13 + substeps, 25 + 4 * substeps, (16 + 8) * across_a_border + 8 * 2 * 5]
    else:
        borders = WORLD.size - 1
        assert exchanges == 10 + substeps
        assert WORLD.allreduce(messages) == borders * (11 + 2 * substeps)
        assert WORLD.allreduce(size) == borders * 8 * across_a_border


@both_ways
def test_gradients_through_stencils_windows_and_sums(transform):
    start, top = np.random.default_rng(0).normal(size=(13, 10, 3)), np.ones((13, 10))

    def slopes(comm):
        grid = box(comm, topology=(B, P, B))

        def loss(values, top, scale):
            c = Field(grid, CCC, values, boundary={"top": Value(top)})
            d = Field(grid, CCC, lambda x, y, z: x)
            d.window(x=0).set(scale * c)
            for _ in range(2):
                c += 1e-3 * laplacian(c * d).computed() + xp.sin(scale) * average(c, "x")
            there = xp.sum(c.values[2] ** 2) + float(average(Field(grid, CCC, 1.0)))
            return (c.window(x=range(1, 3)) ** 2).sum().values[0, 0, 0] + there

        value, pulled = transform(xp.value_and_grad(loss, (0, 1, 2)))(start, top, 0.3)
        along = xp.jvp(lambda scale: loss(start, top, scale), [0.3], [1.0])[1]
        return [value, *pulled, along]

    agree(slopes, 1e-12)


def test_second_derivatives_and_stacks():
    def derivatives(comm):
        grid = box(comm)

        def energy(p):
            c = Field(grid, CCC, lambda x, y, z: xp.sin(p[0] * x + p[1] * y))
            return (dx(c) ** 2).mean().values[0, 0, 0]

        return [xp.hessian(energy)(np.array([1.0, 2.0])), xp.vmap(energy)(np.eye(2) + 1)]

    agree(derivatives, 1e-12)


@pytest.mark.parametrize("kind", ["channel", "island"])
def test_the_gradient_of_a_solve(kind):
    def slopes(comm):
        grid = GRIDS[kind](comm)
        solver = Poisson(grid, -1.0)
        return [xp.grad(lambda b: (solver.solve(b).window(x=0) ** 2).sum())(noise(grid, CCC))]

    agree(slopes, 1e-9)


def test_the_gradient_of_the_ocean():
    def slopes(comm):
        model = ocean(comm, (9, 7, 3))

        def energy(warmth):
            model.T.set(warmth)
            for _ in range(2):
                xp.checkpoint(model.step)(600.0, 0.6)
            return (model.u**2).sum()

        return [xp.grad(energy)(np.array(model.T.values))]

    agree(slopes, 1e-10)


def test_a_rule_of_ones_own_cannot_read_split_fields():
    grid = box()

    @xp.custom_vjp
    def same(x):
        return x

    same.defvjp(lambda x: (x, None), lambda _, g: (Field(grid, CCC, g).values + 0,))

    def loss(x):
        return Field(grid, CCC, same(x)).sum()

    with pytest.raises(TypeError, match="only a share of a cotangent"):
        xp.grad(loss)(np.ones((13, 10, 3)))


def contents(path):
    return {x.relative_to(path): x.read_bytes() for x in [path, *path.rglob("*")] if x.is_file()}


@pytest.mark.parametrize("save, Writer", [(save_netcdf, NetCDFWriter), (save_zarr, ZarrWriter)])
def test_files_are_those_of_one_process(save, Writer, folder):
    def write(comm, name, size, mode="x"):
        grid = box(comm, size, (B, P, B), bottom=lambda x, y: x * y - 1.1)
        u = noise(grid, FCC)
        all = {"u": u, "mean": average(u, "x"), "top": u.window(x=range(2, 5), z=2), "one": u.max()}
        with Writer(folder / f"{name}-run", all, mode=mode) as output:
            for time in range(2 + (mode == "a")):
                output.append(time)
                u += 1
        save(folder / name, all)
        return u

    for size in [(13, 10, 3), (301, 150, 12)]:
        shared, alone = f"split{size[0]}", f"whole{size[0]}"
        write(WORLD, shared, size)
        u = write(WORLD, shared, size, "a")
        read = NetCDFReader(folder / shared).field("u", grid=u.grid)
        assert read.part_indices == u.part_indices and float(abs(read - u).max()) == 0
        if WORLD.rank == 0:
            write(None, alone, size, "a")
            for suffix in ("", "-run"):
                assert contents(folder / (shared + suffix)) == contents(folder / (alone + suffix))


def bytes_moved():
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return np.array([int(counts["rchar"]), int(counts["wchar"])])


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="bytes are not counted")
@pytest.mark.skipif(WORLD.size not in (2, 4), reason="chunks straddle the parts")
def test_each_rank_writes_and_reads_its_own_part_of_a_store(folder):
    c = noise(box(size=(256 * WORLD.size, 128, 8), partition=(WORLD.size, 1)), CCC)

    def round_trip():
        save_zarr(folder / "c", {"c": c})
        return NetCDFReader(folder / "c").field("c", grid=c.grid)

    round_trip()
    before = bytes_moved()
    round_trip()
    np.testing.assert_allclose(bytes_moved() - before, c.part.nbytes, 0.3)


@pytest.mark.parametrize("save", [save_netcdf, save_zarr])
def test_a_checkpoint_restarts_on_another_number_of_ranks(save, folder):
    first = ocean(WORLD)
    first.run(2400)
    save(folder / "checkpoint", first.state | first.memory)
    second = ocean(WORLD.Split(WORLD.rank == 0))
    for name, field in (second.state | second.memory).items():
        field.set(NetCDFReader(folder / "checkpoint").field(name, grid=field.grid))
    for model in (first, second):
        model.step(600.0, 0.6)
    np.testing.assert_array_equal(second.T.values, first.T.values)
    np.testing.assert_array_equal(second.u.values, first.u.values)


@pytest.mark.parametrize("Writer", [NetCDFWriter, ZarrWriter])
def test_a_files_error_is_every_ranks_and_the_job_goes_on(Writer, folder):
    c = Field(box(), CCC, 1.0)
    with pytest.raises(OSError, match="No such file"):
        Writer(folder / "missing" / "run", {"c": c})
    output = Writer(folder / "run", {"c": c})
    output.append(0)
    c.window(x=12).set(2)
    with pytest.raises(ValueError, match="other values at time 0"):
        output.append(0)
    with pytest.raises(OSError, match="already holds data"):
        Writer(folder / "run", {"c": c})
    c.set(NetCDFReader(folder / "run").field("c"))
    assert float(c.sum()) == 390


def test_ranks_that_make_different_grids_are_told():
    with pytest.raises(RuntimeError, match="disagree about a grid"):
        box(size=(13 + WORLD.rank, 10, 3))
    with pytest.raises(RuntimeError, match="disagree about a grid"):
        box(bottom=-0.5 if WORLD.rank else -0.9)


def test_a_split_step_cannot_be_exported(folder):
    c = noise(box(), (C, C, C))
    with pytest.raises(TypeError, match="has no MPI"):
        xp.export(lambda c: c.set(laplacian(c)), c, name="step", directory=folder)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="there are no masks")
def test_the_ranks_of_a_node_share_its_cores():
    box()
    cores = set().union(*WORLD.allgather(os.sched_getaffinity(0)))
    assert WORLD.allreduce(xp.get_num_threads()) <= max(len(cores), WORLD.size)
