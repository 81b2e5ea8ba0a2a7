"""Averages the gradients of a `DistributedDataParallel` model through Allfold."""

import math
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import GradBucket  # Only there does it have types.

from allfold import _launch, allreduce
from allfold.torch._rendezvous import open_store

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

__all__ = ["HookState", "allreduce_hook", "init_process_group"]


def init_process_group(comm: "Comm | None" = None, backend: str = "gloo", **options: Any) -> None:
    """Starts `torch.distributed` on the ranks of `comm`, as DDP needs it to set a model up.

    The ranks meet on a free port of rank 0: at `MASTER_ADDR` if that is set, on loopback if they
    share a host, and otherwise at its host name. Rank 0 listens on that address alone. `options` go
    to PyTorch's function of this name.
    """
    comm = _launch.communicator(comm)
    store = open_store(comm)
    dist.init_process_group(backend, store=store, rank=comm.rank, world_size=comm.size, **options)


class HookState:
    """What `allreduce_hook` needs.

    Args:
        comm: The ranks that average. By default, the world.
        error_bound: Compresses the gradients. Each average is then within this absolute bound.
        process_group: The model's, if that is not the default one.
    """

    def __init__(
        self,
        comm: "Comm | None" = None,
        *,
        error_bound: float | None = None,
        process_group: "dist.ProcessGroup | None" = None,
    ) -> None:
        if error_bound is not None and not 0 <= error_bound < math.inf:
            raise ValueError(f"error_bound is {error_bound}, but must be finite and not negative")
        self.comm = _launch.communicator(comm)
        self.error_bound = error_bound
        self._ranks = self.comm.size
        if dist.is_initialized() and (ranks := dist.get_world_size(process_group)) != self._ranks:
            raise RuntimeError(
                f"the process group has {ranks} ranks, but the communicator has {self._ranks}. "
                "The hook needs an MPI launcher: start the job as `mpiexec -n N python SCRIPT`"
            )


def allreduce_hook(state: HookState, bucket: GradBucket) -> torch.futures.Future[torch.Tensor]:
    """For `model.register_comm_hook(HookState(), allreduce_hook)`. It returns when it is done."""
    if not isinstance(state, HookState):
        raise TypeError(f"the hook's state must be a HookState, not {type(state).__name__}")
    # Dividing first keeps float16 from overflowing, and makes the bound one on the average.
    gradients = bucket.buffer().div_(state._ranks)
    allreduce(gradients, state.comm, error_bound=state.error_bound)
    future: torch.futures.Future[torch.Tensor] = torch.futures.Future(
        devices=[gradients.device] if gradients.is_cuda else None
    )
    future.set_result(gradients)
    return future
