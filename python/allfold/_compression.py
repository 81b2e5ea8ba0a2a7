"""Error-bounded compression. docs/formats.md has the buffer, and the shape that follows it."""

import importlib
import importlib.util
import sys
from typing import Any

import numpy as np

from allfold import _core
from allfold._arrays import is_torch_tensor
from allfold._shape_record import ShapeRecord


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


def _is_instance(array: object, module: str, name: str) -> bool:
    """Imports nothing: an array's own library is already loaded."""
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def compress(
    array: object,
    *,
    error_bound: float | None = None,
    relative_bound: float | None = None,
    fill: float | None = None,
    threads: int = 1,
    compact: bool = False,
) -> bytes:
    """Compresses an array of float16, bfloat16, float32 or float64, with its shape.

    No value comes back further from what it was than `error_bound`, or than `relative_bound` times
    the range of the values. Give one of the two; 0 is lossless. `fill` marks missing data, and
    comes back exactly. The range leaves it out, and also outliers that look like fill values.
    `compact` is for storage: smaller, but slower.

    A masked array keeps its mask, and its masked values become `fill`, or its `fill_value`. Of an
    xarray `DataArray` only the values are kept, and `fill` defaults to its `_FillValue` attribute.
    """
    return _core.uncompiled(_compress, array, error_bound, relative_bound, fill, threads, compact)


def _compress(
    array: Any,
    error_bound: float | None,
    relative_bound: float | None,
    fill: float | None,
    threads: int,
    compact: bool,
) -> bytes:
    mask = None
    if _is_instance(array, "xarray", "DataArray"):
        named = array.attrs.get("_FillValue", array.attrs.get("missing_value"))
        if fill is None and named is not None:
            fill = float(np.ravel(named)[0])
        array = array.to_numpy()
    elif _is_instance(array, "numpy.ma", "MaskedArray"):
        mask = np.ma.getmaskarray(array)
        array, fill = _filled(array, fill)
    values = _core.Array(array, "array")
    record = ShapeRecord(values.shape, is_torch_tensor(array), mask).to_bytes()
    return _core.compress(values, record, error_bound, relative_bound, fill, threads, compact)


def _filled(array: Any, fill: float | None) -> tuple[Any, float | None]:
    if array.dtype.kind != "f":
        raise TypeError(f"a masked array must be float16, float32 or float64, not {array.dtype}")
    if fill is None:
        with np.errstate(over="ignore"):  # NumPy's default, 1e20, is infinite as a float16.
            fill = float(array.dtype.type(array.fill_value))
    return array.filled(fill), fill


def decompress(data: Any, *, out: object = None, threads: int = 1) -> Any:
    """Gives back the array in `data`: bytes from `compress`, or those of a .afz file.

    A PyTorch tensor comes back as one, on the CPU, a masked array as one, and all else as a NumPy
    array. For another library or device, pass `out`, of the same type, and of the same shape or
    flat. For a .afz file, `out` must be a NumPy array.
    """
    return _core.uncompiled(_decompress, data, out, threads)


def _decompress(data: Any, out: Any, threads: int) -> Any:
    view = memoryview(data)
    view = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    buffer = _core.Array(np.frombuffer(view, np.uint8), "data")
    if view[: len(_core.afz_magic)] == _core.afz_magic:
        array = _core.read_afz(buffer, threads)
        return array if out is None else _copy_into(out, array)
    dtype, count, size, fill = _core.inspect(buffer)
    record = ShapeRecord.parse(view[size:], count)
    if record.mask is not None:
        array = np.empty(record.shape, dtype)
        _core.decompress(buffer, _core.Array(array, "out", writable=True), threads)
        masked = np.ma.MaskedArray(array, record.mask, fill_value=fill)
        return masked if out is None else _copy_into(out, masked)
    if out is None:
        out = _empty(record.shape, dtype, record.was_torch)
    values = _core.Array(out, "out", writable=True)
    _check_out_shape(values.shape, record.shape)
    _core.decompress(buffer, values, threads)
    return out


def _check_out_shape(given: list[int], shape: list[int]) -> None:
    if given != shape and 1 not in (len(shape), len(given)):
        raise ValueError(f"decompress: out has the shape {given}, but the data has {shape}")


def _copy_into(out: Any, array: Any) -> Any:
    if not isinstance(out, type(array)) or out.dtype.type != array.dtype.type:
        raise TypeError(f"decompress: out must be a NumPy {type(array).__name__} of {array.dtype}")
    if getattr(out, "hardmask", False):
        raise ValueError("decompress: out has a hard mask, so it cannot take every value")
    _check_out_shape(list(out.shape), list(array.shape))
    out[...] = array.reshape(out.shape)
    return out
