"""Averages the gradients of a `DistributedDataParallel` model through Allfold."""

import math
import weakref
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch._C._distributed_c10d import GradBucket  # Only there does it have types.
from torch.nn.parallel import DistributedDataParallel

from allfold import _launch
from allfold.torch._feedback import Residuals
from allfold.torch._peers import Peers, Ranks, peers_of
from allfold.torch._rendezvous import open_store

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

__all__ = ["HookState", "allreduce_hook", "compress_gradients", "init_process_group"]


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
        comm: The ranks that average. By default MPI's world in an MPI job, and otherwise, or with
            the back end "allfold", those of the process group.
        error_bound: Compresses the gradients within this absolute bound.
        relative_bound: The same, as a fraction of the root mean square of each bucket.
        error_feedback: Carries what compression drops over to the next step. The bound then holds
            for the total of each gradient over all steps, and otherwise for each step.
        process_group: The model's, if that is not the default one.
    """

    def __init__(
        self,
        comm: Ranks = None,
        *,
        error_bound: float | None = None,
        relative_bound: float | None = None,
        error_feedback: bool = True,
        process_group: "dist.ProcessGroup | None" = None,
    ) -> None:
        for name, bound in ("error_bound", error_bound), ("relative_bound", relative_bound):
            if bound is not None and not 0 <= bound < math.inf:
                raise ValueError(f"{name} is {bound}, but must be finite and not negative")
        if error_bound is not None and relative_bound is not None:
            raise ValueError("give error_bound or relative_bound, not both")
        self.error_bound, self.relative_bound = error_bound, relative_bound
        self._residuals = Residuals() if error_feedback else None
        self._model: Callable[[], DistributedDataParallel | None] | None = None
        self._peers = peers_of(comm, process_group)
        size = self._peers.size
        if dist.is_initialized() and (ranks := dist.get_world_size(process_group)) != size:
            raise RuntimeError(
                f"the process group has {ranks} ranks, but the communicator has {size}. "
                "A communicator needs an MPI launcher: start it as `mpiexec -n N python SCRIPT`"
            )

    def state_dict(self) -> dict[str, bytes]:
        """This rank's residuals, between steps. Ranks have different keys, so all can be merged."""
        return {f"rank{self._peers.rank}": (self._residuals or Residuals()).save()}

    def load_state_dict(self, saved: Mapping[str, bytes]) -> None:
        if (key := f"rank{self._peers.rank}") not in saved:
            raise ValueError(
                f"the state has the residuals of {', '.join(saved) or 'no rank'}, but not of "
                f"{key}. Each rank must save its own"
            )
        if self._residuals is not None:
            self._residuals.load(saved[key])

    # A model that is pickled or copied takes its hook's state along.
    def __getstate__(self) -> tuple[float | None, float | None, bytes | None]:
        residuals = None if self._residuals is None else self._residuals.save()
        return self.error_bound, self.relative_bound, residuals

    def __setstate__(self, saved: tuple[float | None, float | None, bytes | None]) -> None:
        absolute, relative, residuals = saved
        HookState.__init__(
            self,
            error_bound=absolute,
            relative_bound=relative,
            error_feedback=residuals is not None,
        )
        if self._residuals is not None and residuals is not None:
            self._residuals.load(residuals)

    def _average(
        self, peers: Peers, bucket: Tensor, parameters: list[Tensor], counts: bool
    ) -> None:
        """`counts` says whether this rank is part of the divisor."""
        reals = torch.view_as_real(bucket).view(-1) if bucket.is_complex() else bucket
        has_bound = self.error_bound is not None or self.relative_bound is not None
        compresses = has_bound and not bucket.is_sparse
        gradients = (
            reals.to(torch.promote_types(reals.dtype, torch.float32)) if compresses else reals
        )
        divisor, squares = float(peers.size), 0.0
        if has_bound:
            own = float(torch.linalg.vector_norm(gradients)) if compresses else 0.0
            census = torch.tensor([counts, own * own], dtype=torch.float64, device="cpu")
            peers.allreduce(census)
            divisor, squares = census.tolist()
        # Dividing first keeps float16 from overflowing, and makes the bound one on the average.
        gradients.div_(divisor)
        if not compresses:
            return peers.allreduce(gradients)
        bound = self.error_bound
        if self.relative_bound is not None:
            bound = self.relative_bound * math.sqrt(squares / divisor / max(len(gradients), 1))
        if not math.isfinite(squares):
            bound = self.error_bound
            if self._residuals is not None:
                self._residuals.skip_step(parameters)
        elif bound is not None and self._residuals is not None:
            self._residuals.round(gradients, parameters, _step_of(gradients, bound, peers.size))
        peers.allreduce(gradients, error_bound=bound)
        if gradients is not reals:
            reals.copy_(gradients)
        return None


def _step_of(gradients: Tensor, bound: float, ranks: int) -> float:
    """The spacing of the values that a compressed sum leaves as they are."""
    from allfold import _group

    scalar = _group.scalars[str(gradients.dtype).removeprefix("torch.")]
    return _group.quantisation_step(scalar, bound, ranks)


def allreduce_hook(state: HookState, bucket: GradBucket) -> torch.futures.Future[torch.Tensor]:
    """For `model.register_comm_hook(HookState(), allreduce_hook)`. It does not block."""
    if not isinstance(state, HookState):
        raise TypeError(f"the hook's state must be a HookState, not {type(state).__name__}")
    gradients, parameters, is_last = bucket.buffer(), bucket.parameters(), bucket.is_last()
    model = state._model and state._model()
    # A rank that has joined calls the hook outside any backward pass.
    has_joined = torch._C._current_graph_task_id() == -1
    counts = not has_joined or getattr(model, "_divide_by_initial_world_size", True)

    def step(peers: Peers) -> None:
        state._average(peers, gradients, parameters, counts)
        if is_last and state._residuals is not None:
            state._residuals.end_step()

    return state._peers.start(step, gradients)


def compress_gradients(
    model: DistributedDataParallel,
    *,
    error_bound: float | None = None,
    relative_bound: float | None = None,
    error_feedback: bool = True,
) -> HookState:
    """Registers the hook for the model's own process group, and with the divisor of its `join`."""
    if error_bound is None and relative_bound is None:
        raise ValueError("give error_bound or relative_bound")
    state = HookState(
        model.process_group,
        error_bound=error_bound,
        relative_bound=relative_bound,
        error_feedback=error_feedback,
        process_group=model.process_group,
    )
    state._model = weakref.ref(model)
    if state._residuals is not None:
        for parameter in model.parameters():
            state._residuals.number(parameter)
    model.register_comm_hook(state, allreduce_hook)
    return state
