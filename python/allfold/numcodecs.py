"""Allfold as a compressor for Zarr's format 2. An entry point lets numcodecs find it."""

from typing import Any

import numpy as np
from numcodecs.abc import Codec
from numcodecs.compat import ensure_contiguous_ndarray, ensure_ndarray, ndarray_copy

from allfold._codec_settings import codec_settings
from allfold._compression import compress, decompress

__all__ = ["Allfold"]

# Zarr views what `decode` gives as the array's type, so a chunk starts with its byte order.
_LITTLE_ENDIAN = b"AFle"
_BIG_ENDIAN = b"AFBE"


class Allfold(Codec):  # type: ignore[misc]
    """No value changes by more than `error_bound`.

    Format 2 does not show a codec the array's fill value: give it as `fill` to get it back exactly.
    """

    codec_id = "allfold"

    def __init__(
        self, *, error_bound: float, compact: bool = True, fill: float | None = None
    ) -> None:
        for name, value in codec_settings(error_bound, compact, fill).items():
            setattr(self, name, value)

    def encode(self, buf: Any) -> bytes:
        chunk = ensure_ndarray(buf)
        if not chunk.flags.c_contiguous and chunk.flags.f_contiguous:
            chunk = chunk.T
        byte_order = _BIG_ENDIAN if chunk.dtype.str.startswith(">") else _LITTLE_ENDIAN
        return byte_order + compress(
            chunk, error_bound=self.error_bound, compact=self.compact, fill=self.fill
        )

    def decode(self, buf: Any, out: Any = None) -> Any:
        stored = ensure_contiguous_ndarray(buf).view(np.uint8)
        byte_order = stored[: len(_BIG_ENDIAN)].tobytes()
        if byte_order not in (_LITTLE_ENDIAN, _BIG_ENDIAN):
            raise ValueError("the chunk is damaged, or was not written by this version of Allfold")
        chunk = decompress(stored[len(byte_order) :]).ravel()
        dtype = chunk.dtype.newbyteorder(">" if byte_order == _BIG_ENDIAN else "<")
        return ndarray_copy(chunk.astype(dtype, copy=False), out)
