"""Joins the ranks of an `mpi4py` communicator, and sees to it that their job always ends."""

from __future__ import annotations

import atexit
import ctypes
import functools
import sys
import time
import traceback
from types import TracebackType
from typing import Any

from .. import _core

# How long a launcher gets to pass on a rank's message, which it may drop once the job is aborted.
_LAST_WORDS_SECONDS = 0.2

# Those that have yet to be left, in the order that they were joined.
_joined: list[_core._Ranks] = []


class Calls:
    """What Fusile's runtime asks of MPI, on a communicator of its own."""

    def __init__(self, mpi: Any, comm: Any) -> None:
        self._mpi, self._comm, self._bytes_at = mpi, comm.Dup(), mpi.buffer.fromaddress
        self._library = ctypes.CDLL(mpi.__file__)

    def send(self, address: int, size: int, peer: int, tag: int) -> Any:
        return self._comm.Isend(self._bytes_at(address, size), peer, tag)

    def receive(self, address: int, size: int, peer: int | None, tag: int) -> Any:
        source = self._mpi.ANY_SOURCE if peer is None else peer
        return self._comm.Irecv(self._bytes_at(address, size), source, tag)

    def ask(self, name: str) -> int | None:
        """What the library's function of this name returns, if it has one."""
        query = getattr(self._library, name, None)
        return None if query is None else int(query())

    def abort(self) -> None:
        _abort(self._mpi)


def ranks_of(comm: Any) -> _core._Ranks:
    """The ranks of `comm`, which all call this."""
    # A program that has a communicator has imported this.
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is None or not isinstance(comm, mpi.Intracomm) or comm == mpi.COMM_NULL:
        raise TypeError(f"Grid: comm must be one of mpi4py's, such as MPI.COMM_WORLD, not {comm!r}")
    key = _prepare(mpi)
    ranks: _core._Ranks | None = comm.Get_attr(key)
    if ranks is None:
        neighbours = comm.Split_type(mpi.COMM_TYPE_SHARED)
        node = neighbours.bcast(comm.rank)
        neighbours.Free()
        ranks = _core._Ranks(Calls(mpi, comm), comm.rank, comm.size, node)
        comm.Set_attr(key, ranks)
        _joined.append(ranks)
    return ranks


@functools.cache
def _prepare(mpi: Any) -> int:
    """Watches for this rank's end. Returns the key under which a communicator keeps its ranks."""
    report = sys.excepthook

    def end_the_job(
        kind: type[BaseException], error: BaseException, stack: TracebackType | None
    ) -> None:
        if mpi.Is_finalized() or mpi.COMM_WORLD.size == 1:
            report(kind, error, stack)
            return
        try:
            if report is sys.__excepthook__:
                _announce(mpi, error)
            else:
                report(kind, error, stack)
        finally:
            _abort(mpi)

    def leave(*_: object) -> None:
        while _joined:
            try:
                _joined.pop(0).leave()
            except BaseException as error:
                _announce(mpi, error)
                _abort(mpi)

    sys.excepthook = end_the_job
    atexit.register(leave)
    # This is deleted first of all, if the program finalises MPI itself.
    mpi.COMM_SELF.Set_attr(mpi.Comm.Create_keyval(delete_fn=leave), True)
    return int(mpi.Comm.Create_keyval())


def _announce(mpi: Any, error: BaseException) -> None:
    # One write, so that the lines of several ranks do not mingle.
    lines = traceback.format_exception(error)
    sys.stderr.write("".join([f"rank {mpi.COMM_WORLD.rank} has failed:\n", *lines]))


def _abort(mpi: Any) -> None:
    try:
        sys.stderr.flush()
        sys.stdout.flush()
        time.sleep(_LAST_WORDS_SECONDS)
    finally:
        mpi.COMM_WORLD.Abort(1)
