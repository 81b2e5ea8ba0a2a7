import enum
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

import numpy.typing as npt

version: str

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

# Calls the function where torch.compile does not look. For compiled code it is a graph break.
def allocate_with(
    allocate: Callable[[int, int, int], int], release: Callable[[int], None], /
) -> None: ...
def uncompiled(
    function: Callable[[*_Arguments], _Result], /, *arguments: *_Arguments
) -> _Result: ...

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
    compact: bool,
) -> bytes: ...
def decompress(compressed: Array, out: Array, threads: int, /) -> None: ...
def inspect(compressed: Array, /) -> tuple[str, int, int, float | None]: ...

afz_magic: bytes
hdf5_filter_id: int
hdf5_filter_class: int  # An address.

def read_afz(data: Array, threads: int, /) -> npt.NDArray[Any]: ...
def hdf5_filter_parameters(error_bound: float, compact: bool, /) -> list[int]: ...

# The graph API. A tensor is a DLPack capsule, and `launch` is the threads and the CUDA stream.

class GraphSum(enum.Enum):
    add = 0
    min = 1
    max = 2
    mean = 3

class GraphMul(enum.Enum):
    mul = 0
    add = 1
    rotate = 2

_Launch = tuple[int, int]
_Messages = tuple[object, object, object, GraphMul, int, tuple[bool, bool, bool]]

class GraphPlan:
    def __init__(
        self, edges: tuple[object, object, bool], shape: tuple[int, int, int], launch: _Launch, /
    ) -> None: ...
    def matches(self, edges: tuple[object, object, bool], launch: _Launch, /) -> bool: ...
    def subgraph(self, is_kept: object, launch: _Launch, /) -> GraphPlan: ...
    def copy_edges(self, out: object, launch: _Launch, /) -> None: ...
    @property
    def edges(self) -> int: ...
    @property
    def memory(self) -> int: ...

def mpi_extension(user: str, folder: str, /) -> str: ...
def rspmm(
    plan: GraphPlan, messages: _Messages, sum: GraphSum, out: object, launch: _Launch, /
) -> None: ...
def rspmm_backward(
    plan: GraphPlan,
    messages: _Messages,
    sum: GraphSum,
    out_and_gradient: tuple[object, object],
    gradients: list[object],
    launch: _Launch,
    /,
) -> None: ...
def pna(plan: GraphPlan, messages: _Messages, out: list[object], launch: _Launch, /) -> None: ...
def pna_backward(
    plan: GraphPlan,
    messages: _Messages,
    out: list[object],
    out_gradient: list[object],
    gradients: list[object],
    launch: _Launch,
    /,
) -> None: ...
