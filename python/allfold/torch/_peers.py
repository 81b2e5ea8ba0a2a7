"""The ranks of an MPI communicator or of a process group, for code that works with either."""

import functools
import os
import pickle
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import PrefixStore, ProcessGroup
from torch.futures import Future

from allfold import _launch, allreduce
from allfold._collectives import Op
from allfold.torch._timing import LATER, NOW, future_of, on_stream, stream_of
from allfold.torch.backend import require_groups

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

    from allfold.torch._tensor_group import TensorGroup

Ranks: TypeAlias = "Comm | ProcessGroup | None"

_MPI_LAUNCHERS = "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"


class Peers(Protocol):
    rank: int
    size: int

    def allreduce(self, tensor: Tensor, op: Op = "sum", error_bound: float | None = None) -> None:
        """In place. It waits."""

    def gather_objects(self, own: object) -> list[Any]: ...

    def start(self, step: Callable[["Peers"], object], tensor: Tensor) -> Future[Tensor]:
        """Runs a step that updates `tensor` in the background, after all earlier ones."""


def peers_of(comm: Ranks, process_group: ProcessGroup | None = None) -> Peers:
    """Without `comm`, MPI's world if the job runs on MPI, and otherwise the process group."""
    if isinstance(comm, ProcessGroup):
        return _GroupPeers(comm)
    if comm is None and dist.is_initialized():
        group = process_group or dist.distributed_c10d._get_default_group()
        if _backend_of(group) is not None or not _is_mpi_job():
            return _GroupPeers(group)
    return _MpiPeers(_launch.communicator(comm))


def _is_mpi_job() -> bool:
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return False
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized() and not mpi.Is_finalized():
        return bool(mpi.COMM_WORLD.size > 1)
    return any(name in os.environ for name in _MPI_LAUNCHERS)


def _backend_of(group: ProcessGroup) -> "TensorGroup | None":
    backends = (group._get_backend(device) for device in group._device_types)
    return next(
        (each.group for each in backends if hasattr(each, "group") and each.name() == "allfold"),
        None,
    )


class _MpiPeers:
    def __init__(self, comm: "Comm") -> None:
        self.comm = comm
        self.rank, self.size = comm.rank, comm.size

    def allreduce(self, tensor: Tensor, op: Op = "sum", error_bound: float | None = None) -> None:
        allreduce(tensor, self.comm, op=op, error_bound=error_bound)

    def gather_objects(self, own: object) -> list[Any]:
        return self.comm.allgather(own)

    def start(self, step: Callable[[Peers], object], tensor: Tensor) -> Future[Tensor]:
        from mpi4py import MPI

        # The program may use the communicator meanwhile, so the thread has a twin of it.
        if (background := self.comm.Get_attr(_background_key())) is None:
            has_threads = self.comm.allreduce(MPI.Query_thread(), MPI.MIN) == MPI.THREAD_MULTIPLE
            background = self.comm.Dup(), ThreadPoolExecutor(1) if has_threads else None
            self.comm.Set_attr(_background_key(), background)
        twin, thread = cast(tuple[Any, Any], background)
        stream = stream_of(tensor)

        def outcome() -> Tensor:
            with torch.no_grad(), on_stream(stream):
                step(_MpiPeers(twin))
            return tensor

        future, complete = future_of(outcome, [tensor])
        complete() if thread is None else thread.submit(complete)
        return future


@functools.cache
def _background_key() -> int:
    from mpi4py import MPI

    def end(_comm: "Comm", _key: int, background: tuple["Comm", ThreadPoolExecutor | None]) -> None:
        twin, thread = background
        if thread is not None:
            thread.shutdown()
        twin.Free()

    return MPI.Comm.Create_keyval(delete_fn=end)


_side_groups: "weakref.WeakKeyDictionary[ProcessGroup, TensorGroup]" = weakref.WeakKeyDictionary()


class _GroupPeers:
    def __init__(self, process_group: ProcessGroup) -> None:
        require_groups()
        self._process_group = process_group
        self.rank, self.size = process_group.rank(), process_group.size()

    @functools.cached_property
    def _group(self) -> "TensorGroup":
        """Beside another back end, the ranks form a group of Allfold's at their first call."""
        from allfold.torch._tensor_group import TensorGroup

        theirs = self._process_group
        if group := _backend_of(theirs) or _side_groups.get(theirs):
            return group
        store = PrefixStore("beside", theirs.get_group_store())
        timeout = theirs._get_backend(theirs._device_types[0]).options._timeout.total_seconds()
        group = _side_groups[theirs] = TensorGroup(
            store, self.rank, self.size, dist.get_rank(), timeout
        )
        weakref.finalize(theirs, group.close).atexit = False
        return group

    def allreduce(self, tensor: Tensor, op: Op = "sum", error_bound: float | None = None) -> None:
        from allfold.torch._reductions import allreduce_sparse

        if tensor.is_sparse:
            allreduce_sparse(self._group, tensor, op, NOW)
            return
        both = [tensor]
        self._group.collective("allreduce", both, both, NOW, op=op, error_bound=error_bound)

    def gather_objects(self, own: object) -> list[Any]:
        pickled = torch.frombuffer(bytearray(pickle.dumps(own)), dtype=torch.uint8)
        sizes = torch.zeros(self.size, dtype=torch.int64)
        sizes[self.rank] = len(pickled)
        self.allreduce(sizes)
        parts = [pickled.new_empty(size) for size in sizes.tolist()]
        self._group.collective("allgather", [pickled], parts, NOW, is_listed=True)
        return [pickle.loads(part.numpy().tobytes()) for part in parts]

    def start(self, step: Callable[[Peers], object], tensor: Tensor) -> Future[Tensor]:
        work = self._group.take_step(lambda: step(self), tensor, [tensor], LATER)
        assert work is not None
        return work.future_of(lambda ended: ended.result()[0])
