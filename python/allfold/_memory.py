"""Arrays that the ranks of a node can fold in place."""

import importlib
import importlib.util
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt


def empty(shape: int | Sequence[int], dtype: npt.DTypeLike = float) -> npt.NDArray[Any]:
    """As `numpy.empty`, in memory that the other ranks of this node can map.

    Long collectives work straight on such arrays. It involves no other rank, and starts no MPI.
    """
    # This checks the shape and the type as NumPy does, and takes no memory.
    model = np.broadcast_to(np.empty((), dtype), shape)
    if model.dtype.hasobject:
        raise TypeError(f"the type {model.dtype} holds Python objects, which cannot be shared")
    if importlib.util.find_spec("allfold._group") is None:
        return np.empty(model.shape, model.dtype)
    memory = importlib.import_module("allfold._group").shared_bytes(model.nbytes)
    return np.ndarray(model.shape, model.dtype, memory)
