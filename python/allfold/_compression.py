"""Error-bounded compression. docs/file-format.md has the buffer, and the shape that follows it."""

import importlib
import importlib.util
import math
import struct
import zlib
from typing import Any

import numpy as np

from allfold import _core
from allfold._arrays import is_torch_tensor

_MAGIC = b"AFS"
_VERSION = 1
_TORCH_FLAG = 1
_HEAD = struct.Struct("<3sBBB")  # Magic, version, flags, number of axes.


def _shape_record(shape: list[int], flags: int) -> bytes:
    body = _HEAD.pack(_MAGIC, _VERSION, flags, len(shape)) + struct.pack(f"<{len(shape)}Q", *shape)
    return body + struct.pack("<I", zlib.crc32(body))


def _parse_shape_record(record: memoryview, count: int) -> tuple[list[int], int]:
    if not record:  # As C++ writes it.
        return [count], 0
    if len(record) >= _HEAD.size:
        magic, version, flags, axes = _HEAD.unpack_from(record)
        if magic == _MAGIC and version > _VERSION:
            raise ValueError(
                f"decompress: the shape has format version {version}, "
                f"but this Allfold reads up to {_VERSION}"
            )
        if len(record) >= _HEAD.size + 8 * axes:
            shape = list(struct.unpack_from(f"<{axes}Q", record, _HEAD.size))
            if record == _shape_record(shape, flags & _TORCH_FLAG) and math.prod(shape) == count:
                return shape, flags
    raise ValueError("decompress: the shape at the buffer's end is damaged, or other bytes follow")


def _empty(shape: list[int], dtype: str, was_torch: bool) -> Any:
    has_numpy_type = dtype != "bfloat16" or importlib.util.find_spec("ml_dtypes") is not None
    if (was_torch or not has_numpy_type) and importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        return torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")
    if not has_numpy_type:
        raise TypeError("decompress: NumPy has no bfloat16: install ml_dtypes, or pass out")
    if dtype == "bfloat16":
        return np.empty(shape, importlib.import_module("ml_dtypes").bfloat16)
    return np.empty(shape, dtype)


def compress(
    array: object,
    *,
    error_bound: float | None = None,
    relative_bound: float | None = None,
    fill: float | None = None,
    threads: int = 1,
) -> bytes:
    """Compresses an array of float16, bfloat16, float32 or float64, with its shape.

    No value comes back further from what it was than `error_bound`, or than `relative_bound` times
    the range of the values. Give one of the two; 0 is lossless. `fill` marks missing data, and
    comes back exactly. The range leaves it out, and also outliers that look like fill values.
    """
    return _core.uncompiled(_compress, array, error_bound, relative_bound, fill, threads)


def _compress(
    array: object,
    error_bound: float | None,
    relative_bound: float | None,
    fill: float | None,
    threads: int,
) -> bytes:
    values = _core.Array(array, "array")
    record = _shape_record(values.shape, _TORCH_FLAG if is_torch_tensor(array) else 0)
    return _core.compress(values, record, error_bound, relative_bound, fill, threads)


def decompress(data: Any, *, out: object = None, threads: int = 1) -> Any:
    """Gives back the array that `compress` turned into the bytes `data`.

    A PyTorch tensor comes back as one, on the CPU, and all else as a NumPy array. For another
    library or device, pass `out`, of the same type, and of the same shape or flat.
    """
    return _core.uncompiled(_decompress, data, out, threads)


def _decompress(data: Any, out: object, threads: int) -> Any:
    view = memoryview(data)
    view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    buffer = _core.Array(np.frombuffer(view, np.uint8), "data")
    dtype, count, size = _core.inspect(buffer)
    shape, flags = _parse_shape_record(view[size:], count)
    if out is None:
        out = _empty(shape, dtype, bool(flags & _TORCH_FLAG))
    values = _core.Array(out, "out", writable=True)
    if values.shape != shape and 1 not in (len(shape), len(values.shape)):
        raise ValueError(f"decompress: out has the shape {values.shape}, but the data has {shape}")
    _core.decompress(buffer, values, threads)
    return out
