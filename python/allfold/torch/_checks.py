"""Checks of shapes, types and devices. They read no values, so they also serve tracing."""

from collections.abc import Collection
from typing import NamedTuple

from torch import Tensor, bfloat16, float16, float32, float64, int32, int64, strided

from allfold import _core

SUMS = dict(_core.GraphSum.__members__)
MULS = dict(_core.GraphMul.__members__)
_FLOATS = (float32, float64, float16, bfloat16)


class Conventions(NamedTuple):
    empty_is_zero: bool
    shares_ties: bool
    squares_messages: bool


CONVENTIONS = {
    "ultra": Conventions(False, False, False),
    "scatter": Conventions(False, True, False),  # ULTRA's path without its kernel.
    "pyg": Conventions(True, True, True),
}


def check_choice(name: str, value: object, choices: Collection[str], caller: str = "rspmm") -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{caller}: {name} is {value!r}, but must be one of {', '.join(choices)}")
    return value.lower()


def check_dense(name: str, tensor: object, dimensions: int) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"rspmm: {name} is a {type(tensor).__name__}, but must be a tensor")
    if tensor.layout is not strided or tensor.is_nested:
        raise TypeError(f"rspmm: {name} is sparse or nested, but must be dense")
    if tensor.ndim != dimensions:
        raise ValueError(
            f"rspmm: {name} has shape {list(tensor.shape)}, but must be {dimensions}-dimensional"
        )


def check_count(name: str, count: int) -> None:
    if count < 0:
        raise ValueError(f"rspmm: {name} is {count}, but must not be negative")


def check_device(name: str, tensor: Tensor, other_name: str, other: Tensor) -> None:
    if tensor.device != other.device:
        raise ValueError(
            f"rspmm: {name} is on {tensor.device}, but {other_name} is on {other.device}"
        )


def check_edges(edge_index: Tensor, edge_type: Tensor | None) -> None:
    for name, tensor, dimensions in ("edge_index", edge_index, 2), ("edge_type", edge_type, 1):
        if tensor is None:
            continue
        check_dense(name, tensor, dimensions)
        if tensor.dtype not in (int64, int32):
            raise TypeError(f"rspmm: {name} is {tensor.dtype}, but must be int32 or int64")
    ends, edges = edge_index.shape
    if ends != 2:
        raise ValueError(f"rspmm: edge_index has shape [{ends}, {edges}], but must have 2 rows")
    if edge_type is None:
        return
    if edge_type.shape[0] != edges:
        raise ValueError(
            f"rspmm: edge_type has {edge_type.shape[0]} entries, but edge_index has {edges} edges"
        )
    check_device("edge_type", edge_type, "edge_index", edge_index)


def _check_like_input(name: str, tensor: Tensor, dimensions: int, input: Tensor) -> None:
    check_dense(name, tensor, dimensions)
    if tensor.dtype is not input.dtype:
        raise TypeError(f"rspmm: {name} is {tensor.dtype}, but input is {input.dtype}")
    check_device(name, tensor, "input", input)


def check_messages(
    edge_weight: Tensor | None,
    relation: Tensor | None,
    input: Tensor,
    mul: str,
    rotation_width: int,
) -> None:
    check_dense("input", input, 2)
    if input.dtype not in _FLOATS:
        raise TypeError(
            f"rspmm: input is {input.dtype}, but must be float16, bfloat16, float32 or float64"
        )
    width = input.shape[1]
    if relation is not None:
        _check_like_input("relation", relation, 2, input)
        if relation.shape[1] != width:
            raise ValueError(
                f"rspmm: relation has width {relation.shape[1]}, but input has width {width}"
            )
    if edge_weight is not None:
        _check_like_input("edge_weight", edge_weight, 2 if edge_weight.ndim == 2 else 1, input)
    if mul != "rotate":
        if rotation_width != 0:
            raise ValueError(f"rspmm: rotation_width is {rotation_width}, but mul is {mul!r}")
    elif rotation_width == 0:
        if width % 2 != 0:
            raise ValueError(f"rspmm: input has width {width}, but rotate needs an even width")
    elif rotation_width < 0 or rotation_width % 2 != 0 or width % rotation_width != 0:
        raise ValueError(
            f"rspmm: rotation_width is {rotation_width}, but must be even, positive and divide "
            f"input's width of {width}"
        )


def check_output(name: str, tensor: Tensor, rows: int, input: Tensor) -> None:
    _check_like_input(name, tensor, 2, input)
    if tensor.shape[0] != rows or tensor.shape[1] != input.shape[1]:
        raise ValueError(
            f"rspmm: {name} has shape {list(tensor.shape)}, but the output has shape "
            f"{[rows, input.shape[1]]}"
        )
