"""The back end of `torch.distributed.init_process_group("allfold")`."""

import importlib.util
from typing import TYPE_CHECKING, Any

import torch
import torch.distributed as dist
from torch._C._distributed_c10d import Backend

if TYPE_CHECKING:
    from torch._C._distributed_c10d import _DistributedBackendOptions

__all__ = ["Options"]

_OLDEST_PYTORCH = "2.16"


class Options(Backend.Options):
    """For the `pg_options` of `init_process_group` and `new_group`. All ranks pass the same.

    Args:
        reproducible: Float sums have the same bits whatever the ranks' order and placement, and
            however the gradients are cut into buckets.
    """

    def __init__(self, *, reproducible: bool = False) -> None:
        super().__init__("allfold")
        self.reproducible = reproducible


def register() -> None:
    """PyTorch finds this through the package's entry point."""
    dist.Backend.register_backend("allfold", _create, extended_api=True, devices=["cpu", "cuda"])


def require_groups() -> None:
    if importlib.util.find_spec("allfold._group") is None:
        raise RuntimeError(
            "this Allfold was built without hwloc, which process groups need. Install it with its "
            "headers (Debian: libhwloc-dev), then reinstall Allfold with pip's --no-cache-dir"
        )


def _create(given: "_DistributedBackendOptions", asked: Any) -> Backend:
    if torch.__version__ < _OLDEST_PYTORCH:
        raise RuntimeError(
            f'the back end "allfold" needs PyTorch {_OLDEST_PYTORCH} or later, '
            f"not {torch.__version__}"
        )
    require_groups()
    from allfold.torch._backend import AllfoldBackend

    # With several back ends, all get the same options, which may be meant for another.
    options = Options(reproducible=isinstance(asked, Options) and asked.reproducible)
    options._timeout = given.timeout
    options.group_name = given.group_id
    options.global_ranks_in_group = given.global_ranks_in_group
    return AllfoldBackend(given.store, given.group_rank, given.group_size, options)
