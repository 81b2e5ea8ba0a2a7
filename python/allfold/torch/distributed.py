"""Message passing on a graph whose edges are split over the ranks of a job.

Each rank passes its own edges and weights, and the same `relation` and `input`. Each gets the whole
result, and must pass the same gradient back. The gradients of `relation` and `input` are then the
whole graph's on every rank.
"""

import contextlib
import functools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from allfold import _core
from allfold._collectives import Op
from allfold.torch import _ops
from allfold.torch._checks import MULS, SUMS, check_choice
from allfold.torch._functions import Aggregates, _arguments
from allfold.torch._peers import Peers, Ranks, peers_of

__all__ = ["generalized_rspmm", "pna"]

_FOLDS: dict[str, tuple[Op, ...]] = {
    "add": ("sum",),
    "mean": ("sum",),
    "min": ("min",),
    "max": ("max",),
    "pna": ("sum", "sum", "max", "min"),
}


@dataclass
class _Request:
    """The arguments that have no gradient. They are checked where all ranks hear of a fault."""

    peers: Peers
    records_gradients: bool
    edge_index: Tensor
    edge_type: Tensor
    sum: str | None  # None stands for PNA.
    mul: str
    num_rows: int | None
    rotation_width: int


@contextlib.contextmanager
def _together(peers: Peers) -> Iterator[dict[str, object]]:
    """Raises on every rank if the block raises on any, or if ranks fill in different terms."""
    terms: dict[str, object] = {}
    fault = None
    try:
        yield terms
    except Exception as error:
        fault = error
    digest = zlib.crc32(repr(terms).encode())
    votes = torch.tensor([fault is not None, digest, -digest], dtype=torch.int64, device="cpu")
    peers.allreduce(votes, "max")
    if not votes[0] and votes[1] == -votes[2]:
        return
    reports = peers.gather_objects((None if fault is None else str(fault), terms))
    if fault is not None:
        raise fault
    for rank, (message, _) in enumerate(reports):
        if message is not None:
            raise RuntimeError(f"rank {rank} failed: {message}")
    first = reports[0][1]
    rank, other = next((rank, each) for rank, (_, each) in enumerate(reports) if each != first)
    name = next(name for name in first if first[name] != other.get(name))
    raise ValueError(
        f"rspmm: ranks differ in {name}: {first[name]} on rank 0, {other.get(name)} on rank {rank}"
    )


class _Across(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, request: _Request, weight: Tensor | None, relation: Tensor, input: Tensor
    ) -> tuple[Tensor, ...]:
        with _together(request.peers) as terms:
            kind = "pna" if request.sum is None else check_choice("sum", request.sum, SUMS)
            mul = check_choice("mul", request.mul, MULS)
            edges = request.edge_index, request.edge_type
            plan, *_, rows = _arguments(*edges, weight, relation, input, request.num_rows, None)
            settings = [rows, mul, request.rotation_width]
            if kind == "pna":
                parts = list(_ops.pna(plan, weight, relation, input, *settings))
            else:
                settings.append("add" if kind == "mean" else kind)
                parts = [_ops.rspmm(plan, weight, relation, input, *settings)]
            terms |= {
                "sum": kind,
                "mul": mul,
                "num_rows": int(rows),
                "rotation_width": int(request.rotation_width),
                "the type": str(input.dtype),
                "the shape of relation": list(relation.shape),
                "the shape of input": list(input.shape),
                "whether relation and input need gradients": [
                    needed and request.records_gradients for needed in ctx.needs_input_grad[2:]
                ],
            }
        if kind != "add":
            own_degrees = torch.bincount(request.edge_index[0], minlength=rows)
            degrees = own_degrees.clone()
            request.peers.allreduce(degrees)
        for part, op in zip(parts, _FOLDS[kind], strict=True):
            if op != "sum":
                # A row without edges is finite, and must not beat another rank's infinite messages.
                elsewhere = ((own_degrees == 0) & (degrees != 0)).nonzero().squeeze(1)
                part.index_fill_(0, elsewhere, math.inf if op == "min" else -math.inf)
            request.peers.allreduce(part, op)
        if kind == "mean":
            ctx.divisor = degrees.clamp_(min=1).unsqueeze(1)
            parts[0].div_(ctx.divisor)
        ctx.peers, ctx.kind, ctx.plan, ctx.settings = request.peers, kind, plan, settings
        extremes = [part for part, op in zip(parts, _FOLDS[kind], strict=True) if op != "sum"]
        ctx.save_for_backward(weight, relation, input, *extremes)
        return tuple(parts)

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        return None, *_Back.apply(ctx, len(saved), *saved, *incoming)


class _Back(torch.autograd.Function):
    """A node of its own, so that a further derivative raises, and is not just this rank's part."""

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> None:
        raise NotImplementedError("rspmm: double backward across ranks is not supported")

    @staticmethod
    def forward(_: Any, ctx: Any, saved: int, *tensors: Any) -> tuple[Tensor | None, ...]:
        wanted, incoming = ctx.needs_input_grad[1:], tensors[saved:]
        # A gradient of the weights alone is local, so other ranks may not be here.
        with _together(ctx.peers) if any(wanted[1:]) else contextlib.nullcontext():
            weight, relation, input, *extremes = tensors[:saved]
            shared = ctx.plan, weight, relation, input, *ctx.settings
            if ctx.kind == "pna":
                gradients = _ops.pna_backward(*shared, *extremes, incoming, wanted)
            else:
                scaled = incoming[0] / ctx.divisor if ctx.kind == "mean" else incoming[0]
                out = extremes[0] if extremes else None
                gradients = _ops.rspmm_backward(*shared, out, scaled, wanted)
        for gradient, want in zip(gradients[1:], wanted[1:], strict=True):
            if want:
                ctx.peers.allreduce(gradient)
        return tuple(each if want else None for each, want in zip(gradients, wanted, strict=True))


def _apply(comm: Ranks, arguments: tuple[Any, ...], *operands: Any) -> list[Tensor]:
    request = _Request(peers_of(comm), torch.is_grad_enabled(), *arguments)
    floats = [each for each in operands if isinstance(each, Tensor) and each.is_floating_point()]
    types = {each.dtype for each in floats}
    meets = len(types) == 1 or any(torch.is_autocast_enabled(each.device.type) for each in floats)
    if not meets:  # The operator will say what is wrong.
        return list(_Across.apply(request, *operands))
    result = working = functools.reduce(torch.promote_types, types)
    if str(request.sum).lower() in ("add", "mean") and result in (torch.float16, torch.bfloat16):
        working = torch.float32  # As on one rank, the sum is rounded once.
    cast = [each.to(working) if any(each is one for one in floats) else each for each in operands]
    return [part.to(result) for part in _Across.apply(request, *cast)]


def generalized_rspmm(
    edge_index: Tensor,
    edge_type: Tensor,
    edge_weight: Tensor | None,
    relation: Tensor,
    input: Tensor,
    sum: str = "add",
    mul: str = "mul",
    *,
    comm: Ranks = None,
    num_rows: int | None = None,
    rotation_width: int = 0,
) -> Tensor:
    """`allfold.torch.generalized_rspmm` on the edges of all ranks of `comm`, or of the job."""
    arguments = edge_index, edge_type, str(sum), mul, num_rows, rotation_width
    return _core.uncompiled(_apply, comm, arguments, edge_weight, relation, input)[0]


def pna(
    edge_index: Tensor,
    edge_type: Tensor,
    edge_weight: Tensor | None,
    relation: Tensor,
    input: Tensor,
    mul: str = "mul",
    *,
    comm: Ranks = None,
    num_rows: int | None = None,
    rotation_width: int = 0,
) -> Aggregates:
    """`allfold.torch.pna` on the edges of all ranks of `comm`, or of the job."""
    arguments = edge_index, edge_type, None, mul, num_rows, rotation_width
    return Aggregates(*_core.uncompiled(_apply, comm, arguments, edge_weight, relation, input))
