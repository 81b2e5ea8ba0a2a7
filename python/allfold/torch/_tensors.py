"""How tensors and PyTorch's settings reach the extension."""

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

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
    stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
    return torch.get_num_threads(), stream
