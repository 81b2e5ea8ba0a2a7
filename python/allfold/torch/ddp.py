"""Averages the gradients of a `DistributedDataParallel` model through Allfold."""

import math
import os
import socket
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import GradBucket, TCPStore  # Only there do they have types.

from allfold import _launch
from allfold._collectives import allreduce

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

__all__ = ["HookState", "allreduce_hook", "init_process_group"]

_ADVICE = "Allfold's hook needs an MPI launcher: start the job as `mpiexec -n N python SCRIPT`"


def _launched_by_mpi(comm: "Comm | None") -> "Comm":
    # Asked before MPI starts, since each of torchrun's processes would be a world of its own.
    if dist.is_torchelastic_launched():
        raise RuntimeError(f"this process was started by torchrun, but {_ADVICE}")
    return _launch.communicator(comm)


def init_process_group(comm: "Comm | None" = None, backend: str = "gloo", **options: Any) -> None:
    """Starts `torch.distributed` on the ranks of `comm`, as DDP needs it to set a model up.

    The ranks meet on a free port of rank 0: at `MASTER_ADDR` if that is set, on loopback if they
    share a host, and otherwise at its host name. `options` go to PyTorch's function of this name.
    """
    comm = _launched_by_mpi(comm)
    hosts = comm.allgather(socket.gethostname())
    address = listener = None
    if comm.rank == 0:
        is_local = len(set(hosts)) == 1
        host = os.environ.get("MASTER_ADDR") or ("127.0.0.1" if is_local else hosts[0])
        # Left to itself, the store would listen on every interface.
        server = socket.create_server((host if host == "127.0.0.1" else "", 0))
        address = host, server.getsockname()[1]
        listener = server.detach()
    host, port = comm.bcast(address)
    store = TCPStore(host, port, comm.size, comm.rank == 0, master_listen_fd=listener)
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
        self.comm = _launched_by_mpi(comm)
        self.error_bound = error_bound
        self._ranks = self.comm.size
        if dist.is_initialized() and (ranks := dist.get_world_size(process_group)) != self._ranks:
            raise RuntimeError(
                f"the process group has {ranks} ranks, but the communicator has {self._ranks}. "
                f"{_ADVICE}, with the launcher of mpi4py's MPI"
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
