"""PyTorch's reductions, as the engine's."""

import torch
from torch import Tensor
from torch._C._distributed_c10d import ReduceOp

from allfold.torch._tensor_group import SCALARS, TensorGroup
from allfold.torch._timing import Timing
from allfold.torch._work import Work

_NAMES = {
    "SUM": "sum", "AVG": "avg", "PREMUL_SUM": "premul", "PRODUCT": "prod", "MIN": "min",
    "MAX": "max", "BAND": "bit_and", "BOR": "bit_or", "BXOR": "bit_xor",
}  # fmt: skip
_OPS = {getattr(ReduceOp.RedOpType, theirs).value: ours for theirs, ours in _NAMES.items()}
_ON_BOOLS = {
    "sum": "logical_or", "max": "logical_or", "bit_or": "logical_or", "bit_xor": "logical_xor",
    "prod": "logical_and", "min": "logical_and", "bit_and": "logical_and",
}  # fmt: skip


def name_of(reduce_op: ReduceOp) -> str:
    return _OPS[int(reduce_op.op)]  # type: ignore[call-overload]


def reduce(
    group: TensorGroup,
    kind: str,
    inputs: list[Tensor],
    outputs: list[Tensor],
    reduce_op: ReduceOp,
    timing: Timing,
    *,
    is_listed: bool = False,
    root: int = 0,
) -> Work | None:
    op, model = name_of(reduce_op), inputs[0]
    dtype = model.dtype
    is_integral = not (dtype.is_floating_point or dtype.is_complex)
    if dtype is torch.bool and op in _ON_BOOLS:
        op = _ON_BOOLS[op]
    elif dtype is torch.bool or (is_integral and op == "premul"):
        raise TypeError(f"{kind}: {reduce_op.op.name} does not take {dtype}")
    # The engine cannot make the average of 16-bit floats reproducible, nor round that of integers.
    is_plain_average = not is_integral and (dtype.itemsize > 2 or not group.is_reproducible)
    if dtype in SCALARS and op != "premul" and (op != "avg" or is_plain_average):
        return group.collective(
            kind, inputs, outputs, timing, is_listed=is_listed, root=root, op=op
        )

    factor = reduce_op.factor if op == "premul" else None
    working = torch.int64 if is_integral else _widened(dtype)

    def in_wider_type() -> None:
        sources = [each.to(working, copy=True) for each in inputs]
        targets = [each.new_empty(each.shape, dtype=working) for each in outputs]
        if factor is not None:
            for each in sources:
                each.mul_(factor.reshape(()) if isinstance(factor, Tensor) else factor)
        group.collective(
            kind, sources, targets, Timing(True, timing.timeout), is_listed=is_listed, root=root,
            op="sum" if is_integral or op == "premul" else op,
        )  # fmt: skip
        for output, target in zip(outputs, targets, strict=True):
            output.data.copy_(
                target.div_(group.size, rounding_mode="trunc") if is_integral else target
            )

    return group.take_step(in_wider_type, model, outputs, timing)


def _widened(dtype: torch.dtype) -> torch.dtype:
    single = torch.complex64 if dtype.is_complex else torch.float32
    return dtype if dtype.itemsize > single.itemsize else single


def allreduce_sparse(group: TensorGroup, tensor: Tensor, op: str, timing: Timing) -> Work | None:
    """Every rank gets all ranks' entries in rank order, and so adds them to the same bits."""
    if op != "sum" and not (op == "avg" and tensor.is_floating_point()):
        raise ValueError(f"allreduce: a sparse tensor of {tensor.dtype} cannot take {op}")
    now = Timing(True, timing.timeout)

    def gather(own: Tensor, counts: list[int]) -> Tensor:
        whole = own.new_empty(sum(counts), *own.shape[1:])
        group.collective("allgather", [own], list(whole.split(counts)), now, is_listed=True)
        return whole

    def add_entries() -> None:
        own = tensor.detach().coalesce()
        shape = hash((*own.shape, own.sparse_dim()))
        headings = gather(torch.tensor([[own._nnz(), shape]]), [1] * group.size).tolist()
        for rank, (_, theirs) in enumerate(headings):
            if theirs != shape:
                raise RuntimeError(
                    f"allreduce: rank {rank}'s sparse tensor differs from this rank's, whose shape "
                    f"is {list(own.shape)}"
                )
        counts = [count for count, _ in headings]
        indices, values = gather(own.indices().T, counts).T, gather(own.values(), counts)
        if values.is_floating_point():
            values = values.to(_widened(values.dtype))
        total = torch.sparse_coo_tensor(
            indices, values, own.shape, check_invariants=False
        ).coalesce()
        tensor.copy_((total / group.size if op == "avg" else total).to(own.dtype))

    return group.take_step(add_entries, tensor, [tensor], timing)
