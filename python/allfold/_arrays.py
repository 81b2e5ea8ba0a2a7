"""Turns whatever array a caller has into one that the extensions can take.

They call `adapt` for all but a contiguous NumPy array of a plain type.
"""

import functools
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from allfold import _core

if TYPE_CHECKING:
    import torch

# The items without gaps; whether these integers stand for bfloat16; what to call after writing.
Adapted = tuple[object, bool, Callable[[], object] | None]

_DLPACK_CPU = 1
# Older DLPack cannot say that an array is read-only.
_IMMUTABLE_LIBRARIES = ("jax", "jaxlib", "tensorflow")


@functools.cache
def share_pytorchs_allocator() -> None:
    cuda = sys.modules["torch"].cuda
    _core.allocate_with(cuda.caching_allocator_alloc, cuda.caching_allocator_delete)


def is_torch_tensor(array: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def adapt(array: Any, name: str, writable: bool) -> Adapted:
    if is_torch_tensor(array):
        return _adapt_torch(array, name, writable)
    if isinstance(array, np.ndarray | np.generic):
        return _adapt_numpy(array, name, writable)
    if hasattr(array, "__dlpack__"):
        return _adapt_dlpack(array, name, writable)
    try:
        view = memoryview(array)
    except TypeError:
        kind = type(array).__name__
        raise TypeError(f"{name} must be a NumPy array or a DLPack tensor, not {kind}") from None
    return _adapt_numpy(np.asarray(view), name, writable)


def _require_own_places(name: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> None:
    if 0 not in shape and any(n > 1 and step == 0 for n, step in zip(shape, strides, strict=True)):
        raise ValueError(f"{name} is broadcast, so its items cannot each get a result")


def _adapt_numpy(given: npt.NDArray[Any] | np.generic, name: str, writable: bool) -> Adapted:
    masked = sys.modules.get("numpy.ma")
    if masked is not None and isinstance(given, getattr(masked, "MaskedArray", ())):
        raise TypeError(f"{name} has a mask, which would be lost: pass {name}.filled(v) and fill=v")
    if writable and (isinstance(given, np.generic) or not given.flags.writeable):
        raise ValueError(f"{name} is read-only, but must take the result")
    array = np.asarray(given)
    is_bfloat16 = array.dtype.name == "bfloat16"
    if is_bfloat16:
        array = array.view(np.uint16)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"{name} has the type {array.dtype}, which Allfold does not take")
    if array.flags.c_contiguous and array.dtype.isnative:
        return array, is_bfloat16, None
    if writable:
        _require_own_places(name, array.shape, array.strides)
    dense = array.astype(array.dtype.newbyteorder("="), order="C")
    return dense, is_bfloat16, (lambda: np.copyto(array, dense)) if writable else None


def _adapt_dlpack(array: Any, name: str, writable: bool) -> Adapted:
    if writable and type(array).__module__.partition(".")[0] in _IMMUTABLE_LIBRARIES:
        raise ValueError(f"{name} is immutable, but must take the result")
    if array.__dlpack_device__()[0] == _DLPACK_CPU:
        view, is_bfloat16 = _core.view_as_numpy(array)
        dense, _, commit = _adapt_numpy(view, name, writable)
        return dense, is_bfloat16, commit
    if getattr(getattr(array, "flags", None), "c_contiguous", True):
        return array, False, None
    dense = array.copy(order="C")  # As in CuPy, which has these flags.
    return dense, False, (lambda: array.__setitem__(..., dense)) if writable else None


def _saved_aliases(tensor: "torch.Tensor") -> list["torch.Tensor"]:
    """What the compiled graph that made `tensor` has saved for backward in the same memory.

    Its results may be views of what it saves, and PyTorch does not count their changes together.
    """
    node = (tensor if tensor._base is None else tensor._base).grad_fn
    try:
        # Unpacking them would run hooks, and so compute a checkpoint again.
        saved = [getattr(each, "data", None) for each in getattr(node, "_raw_saved_tensors", ())]
    except RuntimeError:  # Backward has freed them.
        return []
    torch = sys.modules["torch"]
    return [
        each
        for each in saved
        if isinstance(each, torch.Tensor) and torch._C._is_alias_of(each, tensor)
    ]


def _adapt_torch(given: "torch.Tensor", name: str, writable: bool) -> Adapted:
    torch = sys.modules["torch"]
    if given.layout != torch.strided or given.is_quantized or given.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not a sparse, nested or quantized one")
    if not (given.is_cpu or given.is_cuda):
        raise ValueError(f"{name} is on the device {given.device}, neither a CPU nor CUDA")
    # Sharded training frees storage under live tensors.
    if given.untyped_storage().nbytes() == 0 and given.numel() != 0:
        raise ValueError(f"{name} has had its storage freed")
    tensor = dense = given.detach() if given.requires_grad else given
    if not tensor.is_contiguous() or tensor.is_conj() or tensor.is_neg():
        if writable:
            _require_own_places(name, tuple(tensor.shape), tensor.stride())
        dense = tensor.resolve_conj().resolve_neg().contiguous()
    if dense.is_cuda:
        share_pytorchs_allocator()
        torch.cuda.current_stream(dense.device).synchronize()

    def commit() -> None:
        if dense is not tensor:
            tensor.copy_(dense)
        elif not tensor.is_inference():  # So that autograd notices the change.
            torch.autograd.graph.increment_version(tensor)
        if tensor is not given:
            torch.autograd.graph.increment_version(_saved_aliases(given))

    return torch.utils.dlpack.to_dlpack(dense), False, commit if writable else None
