"""Fast, safe reductions: compression, MPI collectives and, in `allfold.torch`, graph operators."""

from allfold import _core
from allfold._collectives import (
    allgather,
    allreduce,
    bcast,
    exscan,
    gather,
    reduce,
    reduce_scatter,
    scan,
    scatter,
)
from allfold._compression import compress, decompress

__all__ = [
    "allgather",
    "allreduce",
    "bcast",
    "compress",
    "decompress",
    "exscan",
    "gather",
    "reduce",
    "reduce_scatter",
    "scan",
    "scatter",
]
__version__: str = _core.version
