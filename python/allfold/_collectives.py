"""Collectives on an mpi4py communicator, which by default is the world."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Generic, Literal, Protocol, TypedDict, TypeVar, Unpack

from allfold._launch import enter

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

Op = Literal[
    "sum", "prod", "min", "max", "avg", "minloc", "maxloc",
    "logical_and", "logical_or", "logical_xor", "bit_and", "bit_or", "bit_xor",
]  # fmt: skip


class Options(TypedDict, total=False):
    """All ranks must pass the same, except for `threads`."""

    error_bound: float | None
    """Compresses floats on their way. Each result is within this bound; 0 is lossless."""
    fill: float | None
    """With `error_bound`: a value that marks missing data, and travels exactly."""
    threads: int
    """With `error_bound`: how many threads of this rank compress."""
    reproducible: bool
    """A float sum whose bits depend on neither the ranks' order nor their placement."""


class Request(Protocol):
    """A nonblocking or persistent collective. While it runs, its arrays belong to it."""

    def start(self) -> None:
        """Runs a persistent collective on what its arrays hold now."""

    def wait(self) -> None:
        """Returns when the result is in place."""

    def test(self) -> bool:
        """Whether `wait` is done. It never waits for another rank."""


_Result = TypeVar("_Result")


class Collectives(Generic[_Result]):
    """The collectives in one timing."""

    def __init__(self, timing: Literal["blocking", "nonblocking", "persistent"]) -> None:
        self._timing = ("blocking", "nonblocking", "persistent").index(timing)

    def allreduce(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        op: Op = "sum",
        out: object = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Combines all ranks' `data`, in place or into `out`. Every rank gets the same bits."""
        extension, handle = enter(comm)
        result: _Result = extension.allreduce(self._timing, handle, data, out, op, 0, options)
        return result

    def reduce(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        op: Op = "sum",
        root: int = 0,
        out: object = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Like `allreduce`, but only `root` gets the result."""
        extension, handle = enter(comm)
        result: _Result = extension.reduce(self._timing, handle, data, out, op, root, options)
        return result

    def scan(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        op: Op = "sum",
        out: object = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Rank r gets the fold of ranks 0 to r, in place or in `out`."""
        extension, handle = enter(comm)
        result: _Result = extension.scan(self._timing, handle, data, out, op, 0, options)
        return result

    def exscan(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        op: Op = "sum",
        out: object = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Rank r gets the fold of ranks 0 to r - 1, in place or in `out`. Rank 0 gets nothing."""
        extension, handle = enter(comm)
        result: _Result = extension.exscan(self._timing, handle, data, out, op, 0, options)
        return result

    def reduce_scatter(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        out: object,
        op: Op = "sum",
        counts: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Rank r gets block r of the result. Blocks are equal, or have `counts[r]` items."""
        extension, handle = enter(comm)
        result: _Result = extension.reduce_scatter(
            self._timing, handle, data, out, op, counts, options
        )
        return result

    def bcast(
        self, data: object, comm: "Comm | None" = None, *, root: int = 0, **options: Unpack[Options]
    ) -> _Result:
        """Overwrites `data` with that of `root`."""
        extension, handle = enter(comm)
        result: _Result = extension.bcast(self._timing, handle, data, root, options)
        return result

    def allgather(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        out: object,
        counts: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Block r of `out` gets rank r's `data`. Blocks are equal, or have `counts[r]` items."""
        extension, handle = enter(comm)
        result: _Result = extension.gather(self._timing, handle, data, out, None, counts, options)
        return result

    def gather(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        out: object = None,
        root: int = 0,
        counts: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Like `allgather`, but only `root` needs `out`. All ranks pass `counts`, or none does."""
        extension, handle = enter(comm)
        result: _Result = extension.gather(
            self._timing, handle, data, out, operator.index(root), counts, options
        )
        return result

    def scatter(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        out: object,
        root: int = 0,
        counts: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Rank r gets block r of the `data` of `root`. All ranks pass `counts`, or none does."""
        extension, handle = enter(comm)
        result: _Result = extension.scatter(self._timing, handle, data, out, root, counts, options)
        return result

    def alltoall(
        self,
        data: object,
        comm: "Comm | None" = None,
        *,
        out: object = None,
        counts: Sequence[int] | None = None,
        out_counts: Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> _Result:
        """Block r of `data` goes to rank r, and block r of `out`, or of `data`, comes from it.

        Blocks are equal, or have `counts[r]` and `out_counts[r]` items.
        """
        extension, handle = enter(comm)
        result: _Result = extension.alltoall(
            self._timing, handle, data, out, counts, out_counts, options
        )
        return result

    def barrier(self, comm: "Comm | None" = None) -> _Result:
        """Ends when all ranks have called it."""
        extension, handle = enter(comm)
        result: _Result = extension.barrier(self._timing, handle)
        return result


blocking = Collectives[None]("blocking")
nonblocking = Collectives[Request]("nonblocking")
persistent = Collectives[Request]("persistent")
