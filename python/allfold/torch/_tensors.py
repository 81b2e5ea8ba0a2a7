"""How tensors and PyTorch's settings reach the extension."""

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from allfold import _core

# Twice a huge page, so that one lies wholly inside.
_HUGE_FROM = 4 << 20


def allocate(like: Tensor, *shape: int) -> Tensor:
    """An uninitialised tensor. Small pages would take longer to fault in than to fill."""
    tensor = like.new_empty(shape)
    if tensor.nbytes >= _HUGE_FROM and tensor.is_cpu:
        _core.advise_huge_pages(to_dlpack(tensor))
    return tensor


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
    stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
    return torch.get_num_threads(), stream
