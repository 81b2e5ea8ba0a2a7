"""How tensors and PyTorch's settings reach the extension."""

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from allfold._arrays import share_pytorchs_allocator
from allfold.torch._memory import allocate


def export(tensor: Tensor | None) -> object:
    """A DLPack capsule of the tensor, or of a contiguous copy."""
    if tensor is None:
        return None
    # Sharded training frees storage under live tensors.
    if tensor.untyped_storage().nbytes() == 0 and tensor.numel() != 0:
        raise ValueError(f"rspmm: a tensor of shape {list(tensor.shape)} has had its storage freed")
    if not tensor.is_contiguous():
        tensor = allocate(tensor, *tensor.shape).copy_(tensor)
    return to_dlpack(tensor)


def launch(device: torch.device) -> tuple[int, int]:
    """The number of threads and the stream that PyTorch would use."""
    if device.type != "cuda":
        return torch.get_num_threads(), 0
    share_pytorchs_allocator()
    return 1, torch.cuda.current_stream(device).cuda_stream
