"""Fast, safe reductions: compression, MPI collectives and, in `allfold.torch`, graph operators."""

from allfold import _core
from allfold._collectives import Request, nonblocking, persistent
from allfold._collectives import blocking as _blocking
from allfold._compression import compress, decompress
from allfold._memory import empty

allgather = _blocking.allgather
allreduce = _blocking.allreduce
alltoall = _blocking.alltoall
barrier = _blocking.barrier
bcast = _blocking.bcast
exscan = _blocking.exscan
gather = _blocking.gather
reduce = _blocking.reduce
reduce_scatter = _blocking.reduce_scatter
scan = _blocking.scan
scatter = _blocking.scatter

__all__ = [
    "Request",
    "allgather",
    "allreduce",
    "alltoall",
    "barrier",
    "bcast",
    "compress",
    "decompress",
    "empty",
    "exscan",
    "gather",
    "nonblocking",
    "persistent",
    "reduce",
    "reduce_scatter",
    "scan",
    "scatter",
]
__version__: str = _core.version
