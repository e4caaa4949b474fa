"""Jobs in which something goes wrong on some ranks. The argument names one."""

import os
import signal
import sys
import time

import fusile as xp
from fusile import fields
from fusile.fields import Center, Field, Grid, average, dx, dy, laplacian
from mpi4py import MPI

RANK = MPI.COMM_WORLD.rank
# Its messages are too long for MPI to buffer, so even a send waits.
GRID = Grid((60, 600, 40), extent=(1, 1, 1), comm=MPI.COMM_WORLD, partition=(3, 1))
a, b = (Field(GRID, [Center] * 3, lambda x, y, z: x * y) for _ in "ab")


def diffuse():
    a.set(a + 1e-9 * laplacian(a))


def for_ever(step=diffuse):
    while True:
        step()


def exception():
    if RANK == 1:
        raise ZeroDivisionError("only this rank")
    for_ever()


def exception_in_a_formula():
    a.set(dx(b) * (lambda x, y, z: 1 // (RANK - 1) + x))
    for_ever()


def failed_check_in_a_replay():
    @xp.jit
    def step(index):
        a.set(laplacian(a) * xp.arange(3.0)[index])

    step(xp.asarray(0))
    for_ever(lambda: step(xp.asarray(7 if RANK == 1 else 0)))


def exit_with_a_message():
    if RANK == 1:
        sys.exit("only this rank")
    for_ever()


def early_end():
    if RANK != 1:
        diffuse()


def another_stencil():
    a.set(dx(b) if RANK else dy(b))
    for_ever()


def another_field():
    float(average(a if RANK else b))


def another_statistic():
    float(a.max() if RANK else a.min())


def another_number():
    a.set(b * (2 if RANK else 3))


def another_number_of_steps():
    step = xp.jit(diffuse)
    for _ in range(3 + (RANK == 2)):
        step()
    float(average(a))


def values_on_one_rank():
    if RANK == 0:
        print(a.values.max())
    for_ever()


def caught_on_every_rank():
    try:
        a.set(laplacian(a if RANK else b))
        for_ever()
    except RuntimeError as error:
        print("caught:", error)


def interrupt():
    if RANK == 1:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.alarm(1)
    else:
        time.sleep(3600)
    for_ever()


def late_but_not_lost():
    for late in range(3):
        time.sleep(0.8 * (late == RANK))
        diffuse()
    MPI.Finalize()


def killed_while_saving(save, path, victim, delay):
    """Each checkpoint has one number everywhere, which is greater than the last's."""
    save = getattr(fields, save)
    for number in range(1, 10**6):
        a.set(number), b.set(number)
        save(path, {"a": a, "b": b})
        if number == 1 and int(victim) == RANK and os.fork() == 0:
            time.sleep(float(delay))
            os.kill(os.getppid(), signal.SIGKILL)
            os._exit(0)


globals()[sys.argv[1]](*sys.argv[2:])
