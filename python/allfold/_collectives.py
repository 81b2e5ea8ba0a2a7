"""Blocking collectives on an mpi4py communicator, which by default is the world."""

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from allfold._launch import enter

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

Op = Literal[
    "sum", "prod", "min", "max",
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


def allreduce(
    data: object,
    comm: "Comm | None" = None,
    *,
    op: Op = "sum",
    out: object = None,
    **options: Unpack[Options],
) -> None:
    """Combines all ranks' `data`, in place or into `out`. Every rank gets the same bits."""
    extension, handle = enter(comm)
    extension.allreduce(handle, data, out, op, options)


def reduce(
    data: object,
    comm: "Comm | None" = None,
    *,
    op: Op = "sum",
    root: int = 0,
    out: object = None,
    **options: Unpack[Options],
) -> None:
    """Like `allreduce`, but only `root` gets the result."""
    extension, handle = enter(comm)
    extension.reduce(handle, data, out, op, root, options)


def scan(
    data: object,
    comm: "Comm | None" = None,
    *,
    op: Op = "sum",
    out: object = None,
    **options: Unpack[Options],
) -> None:
    """Rank r gets the fold of ranks 0 to r, in place or in `out`."""
    extension, handle = enter(comm)
    extension.scan(handle, data, out, op, options)


def exscan(
    data: object,
    comm: "Comm | None" = None,
    *,
    op: Op = "sum",
    out: object = None,
    **options: Unpack[Options],
) -> None:
    """Rank r gets the fold of ranks 0 to r - 1, in place or in `out`. Rank 0 gets nothing."""
    extension, handle = enter(comm)
    extension.exscan(handle, data, out, op, options)


def reduce_scatter(
    data: object,
    comm: "Comm | None" = None,
    *,
    out: object,
    op: Op = "sum",
    counts: Sequence[int] | None = None,
    **options: Unpack[Options],
) -> None:
    """Rank r gets block r of the result. Blocks are equal, or have `counts[r]` items."""
    extension, handle = enter(comm)
    extension.reduce_scatter(handle, data, out, op, counts, options)


def bcast(
    data: object, comm: "Comm | None" = None, *, root: int = 0, **options: Unpack[Options]
) -> None:
    """Overwrites `data` with that of `root`."""
    extension, handle = enter(comm)
    extension.bcast(handle, data, root, options)


def allgather(
    data: object,
    comm: "Comm | None" = None,
    *,
    out: object,
    counts: Sequence[int] | None = None,
    **options: Unpack[Options],
) -> None:
    """Block r of `out` gets rank r's `data`. Blocks are equal, or have `counts[r]` items."""
    extension, handle = enter(comm)
    extension.gather(handle, data, out, None, counts, options)


def gather(
    data: object,
    comm: "Comm | None" = None,
    *,
    out: object = None,
    root: int = 0,
    counts: Sequence[int] | None = None,
    **options: Unpack[Options],
) -> None:
    """Like `allgather`, but only `root` needs `out`. All ranks pass `counts`, or none does."""
    extension, handle = enter(comm)
    extension.gather(handle, data, out, operator.index(root), counts, options)


def scatter(
    data: object,
    comm: "Comm | None" = None,
    *,
    out: object,
    root: int = 0,
    counts: Sequence[int] | None = None,
    **options: Unpack[Options],
) -> None:
    """Rank r gets block r of the `data` of `root`. All ranks pass `counts`, or none does."""
    extension, handle = enter(comm)
    extension.scatter(handle, data, out, root, counts, options)
