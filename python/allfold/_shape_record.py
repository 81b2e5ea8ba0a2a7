"""The record that follows a compressed buffer from Python. docs/formats.md has its layout."""

import math
import struct
import zlib
from typing import NamedTuple, Self

import numpy as np
import numpy.typing as npt

_MAGIC = b"AFS"
_MASK_VERSION = 2  # Without a mask it is 1, which older readers take.
_TORCH_FLAG = 1
_HEAD = struct.Struct("<3sBBB")  # Magic, version, flags, number of axes.
_CHECKSUM = struct.Struct("<I")
_DAMAGED = "decompress: the shape at the buffer's end is damaged, or other bytes follow"


def _unpack_mask(packed: memoryview, shape: list[int]) -> npt.NDArray[np.bool_]:
    count = math.prod(shape)
    size = (count + 7) // 8
    stream = zlib.decompressobj()
    try:
        bits = stream.decompress(packed, size + 1)
    except zlib.error:
        raise ValueError(_DAMAGED) from None
    if len(bits) != size or not stream.eof or stream.unused_data:
        raise ValueError(_DAMAGED)
    return np.unpackbits(np.frombuffer(bits, np.uint8), count=count).view(np.bool_).reshape(shape)


class ShapeRecord(NamedTuple):
    shape: list[int]
    was_torch: bool = False
    mask: npt.NDArray[np.bool_] | None = None

    def to_bytes(self) -> bytes:
        version = 1 if self.mask is None else _MASK_VERSION
        body = _HEAD.pack(_MAGIC, version, _TORCH_FLAG if self.was_torch else 0, len(self.shape))
        body += struct.pack(f"<{len(self.shape)}Q", *self.shape)
        if self.mask is not None:
            body += zlib.compress(np.packbits(self.mask).tobytes())
        return body + _CHECKSUM.pack(zlib.crc32(body))

    @classmethod
    def parse(cls, record: memoryview, count: int) -> Self:
        if not record:  # As C++ writes it.
            return cls([count])
        body, checksum = record[: -_CHECKSUM.size], record[-_CHECKSUM.size :]
        if len(body) < _HEAD.size or body[: len(_MAGIC)] != _MAGIC:
            raise ValueError(_DAMAGED)
        _, version, flags, axes = _HEAD.unpack_from(body)
        if version > _MASK_VERSION:
            raise ValueError(
                f"decompress: the shape has format version {version}, "
                f"but this Allfold reads up to {_MASK_VERSION}"
            )
        shape_end = _HEAD.size + 8 * axes
        if len(body) >= shape_end and checksum == _CHECKSUM.pack(zlib.crc32(body)):
            shape = list(struct.unpack_from(f"<{axes}Q", body, _HEAD.size))
            if math.prod(shape) == count:
                if version == 1 and flags <= _TORCH_FLAG and len(body) == shape_end:
                    return cls(shape, flags == _TORCH_FLAG)
                if version == _MASK_VERSION and flags == 0:
                    return cls(shape, mask=_unpack_mask(body[shape_end:], shape))
        raise ValueError(_DAMAGED)
