"""Allfold as a serializer for Zarr's format 3. An entry point lets Zarr find it."""

import asyncio
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from zarr.abc.codec import ArrayBytesCodec
from zarr.core.array_spec import ArraySpec
from zarr.core.buffer import Buffer, NDBuffer

from allfold._codec_settings import codec_settings
from allfold._compression import compress, decompress

__all__ = ["AllfoldCodec"]

_NAME = "allfold"


@dataclass(frozen=True, kw_only=True)
class AllfoldCodec(ArrayBytesCodec):
    """No value changes by more than `error_bound`, and the array's fill value comes back exactly.

    `fill` is for a missing value that Zarr does not know of, such as xarray's `_FillValue`.
    """

    is_fixed_size = False

    error_bound: float
    compact: bool = True
    fill: float | None = None

    def __post_init__(self) -> None:
        vars(self).update(codec_settings(self.error_bound, self.compact, self.fill))

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(**data["configuration"])

    def to_dict(self) -> dict[str, Any]:
        settings = codec_settings(self.error_bound, self.compact, self.fill)
        return {"name": _NAME, "configuration": settings}

    def evolve_from_array_spec(self, array_spec: ArraySpec) -> Self:
        """Refuses an array as it is created. Unlike `validate`, Zarr also calls this in shards."""
        dtype = array_spec.dtype.to_native_dtype()
        if dtype.type not in (np.float16, np.float32, np.float64):
            raise TypeError(f"AllfoldCodec takes float16, float32 or float64, not {dtype}")
        self._fill_for(array_spec)
        return self

    def _fill_for(self, spec: ArraySpec) -> float | None:
        own = float(spec.fill_value)
        # These come back exactly anyway. 0 is Zarr's default, and naming it would keep every small
        # value from rounding to it.
        if own == 0 or not math.isfinite(own):
            return self.fill
        if self.fill is not None and spec.dtype.to_native_dtype().type(self.fill) != own:
            raise ValueError(f"AllfoldCodec: fill is {self.fill}, but the array's is {own}")
        return own

    async def _encode_single(self, input_data: NDBuffer, chunk_spec: ArraySpec) -> Buffer:
        stored = await asyncio.to_thread(
            compress,
            input_data.as_numpy_array().astype(chunk_spec.dtype.to_native_dtype(), copy=False),
            error_bound=self.error_bound,
            compact=self.compact,
            fill=self._fill_for(chunk_spec),
        )
        return chunk_spec.prototype.buffer.from_bytes(stored)

    async def _decode_single(self, input_data: Buffer, chunk_spec: ArraySpec) -> NDBuffer:
        chunk = np.empty(chunk_spec.shape, chunk_spec.dtype.to_native_dtype())
        await asyncio.to_thread(decompress, input_data.as_numpy_array(), out=chunk)
        return chunk_spec.prototype.nd_buffer.from_numpy_array(chunk)

    def compute_encoded_size(self, input_byte_length: int, chunk_spec: ArraySpec) -> int:
        raise NotImplementedError("a compressed chunk has no fixed size")
