"""A planned graph, and the tensor that stands for it in an operator's arguments."""

import itertools
import secrets
import sys
import weakref

import torch
from torch import Tensor

from allfold import _core
from allfold.torch._tensors import export, launch

# The rows of the output, of `input` and of `relation`.
Shape = tuple[int, int, int]

# A random start keeps a handle from another process from naming a graph of this one.
_serials = itertools.count(secrets.randbits(62) + 1)
_alive: "weakref.WeakValueDictionary[int, Graph]" = weakref.WeakValueDictionary()


class _Ticket(bytearray):
    """A handle's storage. It holds a graph's serial number, and keeps the graph alive."""

    __slots__ = ("graph",)
    graph: "Graph"


class Graph:
    def __init__(self, edge_index: Tensor, edge_type: Tensor, shape: Shape) -> None:
        self.shape = shape
        self.edges = edge_type.shape[0]
        self.device = edge_type.device
        if self.device.type not in ("cpu", "cuda"):
            raise ValueError(f"rspmm: edge_index is on {self.device}, but must be on cpu or cuda")
        try:
            self.plan = _core.GraphPlan(
                export(edge_index), export(edge_type), shape, launch(self.device)
            )
        except ValueError as error:
            raise ValueError(str(error).replace("Plan: ", "rspmm: ", 1)) from None
        self.memory = self.plan.memory
        serial = next(_serials)
        self._serial = serial.to_bytes(8, sys.byteorder)
        _alive[serial] = self

    def matches(self, edge_index: Tensor, edge_type: Tensor, shape: Shape) -> bool:
        return (
            shape == self.shape
            and edge_type.shape[0] == self.edges
            and edge_type.device == self.device
            and self.plan.matches(export(edge_index), export(edge_type), launch(self.device))
        )

    def check_same_edges(self, edge_index: Tensor, edge_type: Tensor) -> None:
        if edge_index.device != self.device:
            raise ValueError(
                f"rspmm: edge_index is on {edge_index.device}, but the plan is on {self.device}"
            )
        if (edges := edge_type.shape[0]) != self.edges:
            raise ValueError(f"rspmm: edge_index has {edges} edges, but the plan has {self.edges}")
        if not self.matches(edge_index, edge_type, self.shape):
            raise ValueError(
                "rspmm: edge_index or edge_type differs from the plan's edges: make a new plan, "
                "or pass None for both to use the plan's"
            )

    def handle(self) -> Tensor:
        """As a tensor, a plan passes through compiled code, and a new one compiles nothing anew."""
        ticket = _Ticket(self._serial)
        ticket.graph = self
        return torch.frombuffer(ticket, dtype=torch.int64)

    def check_fit(self, rows: int, weight: Tensor | None, relation: Tensor, input: Tensor) -> None:
        if input.device != self.device:
            raise ValueError(f"rspmm: input is on {input.device}, but the plan is on {self.device}")
        given = rows, input.shape[0], relation.shape[0]
        if given != self.shape:
            names = "the output", "input", "relation"
            for name, count, planned in zip(names, given, self.shape, strict=True):
                if count != planned:
                    raise ValueError(f"rspmm: {name} has {count} rows, but the plan has {planned}")
        if weight is not None and weight.shape[0] != self.edges:
            raise ValueError(
                f"rspmm: edge_weight has {weight.shape[0]} entries, but the graph has "
                f"{self.edges} edges"
            )


def graph_of(handle: Tensor) -> Graph:
    is_handle = (
        handle.is_cpu
        and handle.layout is torch.strided
        and handle.dtype is torch.int64
        and handle.shape == (1,)
        and handle.untyped_storage().nbytes() != 0
    )
    graph = _alive.get(handle.item()) if is_handle else None  # type: ignore[arg-type]
    if graph is None:
        raise ValueError("rspmm: plan is not from torch.ops.allfold.plan, or has been freed")
    return graph
