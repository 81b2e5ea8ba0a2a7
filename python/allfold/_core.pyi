from typing import Any

import numpy.typing as npt

version: str

class Array:
    def __init__(self, array: object, name: str, writable: bool = False) -> None: ...
    @property
    def shape(self) -> list[int]: ...

def view_as_numpy(tensor: object, /) -> tuple[npt.NDArray[Any], bool]: ...
def compress(
    values: Array,
    suffix: bytes,
    error_bound: float | None,
    relative_bound: float | None,
    fill: float | None,
    threads: int,
) -> bytes: ...
def decompress(compressed: Array, out: Array, threads: int, /) -> None: ...
def inspect(compressed: Array, /) -> tuple[str, int, int]: ...
