"""Random problems, and rspmm by plain gather and scatter."""

import torch


def problem(
    *, nodes=7, rows=None, relations=3, edges=20, width=6, dtype=torch.float64, seed=0, grad=False
):
    """ULTRA's five arguments. The last output row has no edges."""
    generator = torch.Generator().manual_seed(seed)

    def below(limit):
        return torch.randint(limit, (edges,), generator=generator)

    def normal(*shape):
        return torch.randn(shape, generator=generator).to(dtype).requires_grad_(grad)

    edge_index = torch.stack([below((rows or nodes) - 1), below(nodes)])
    return [
        edge_index,
        below(relations),
        normal(edges),
        normal(relations, width),
        normal(nodes, width),
    ]


def combine(relation, input, mul, rotation_width):
    if mul != "rotate":
        return relation * input if mul == "mul" else relation + input
    shape = -1, 2, (rotation_width or input.shape[1]) // 2
    left, right = (torch.complex(*each.reshape(shape).unbind(1)) for each in (relation, input))
    product = left * right
    return torch.stack([product.real, product.imag], 1).reshape(input.shape)


def fold(messages, row, rows, sum):
    """PyTorch shares the gradient among tied extremes, so this is no judge of ties."""
    limits = torch.finfo(messages.dtype)
    empty = {"min": limits.max, "max": limits.min}.get(sum, 0)
    how = {"add": "sum", "min": "amin", "max": "amax", "mean": "mean"}[sum]
    start = messages.new_full((rows, messages.shape[1]), empty)
    index = row.long()[:, None].expand_as(messages)
    return start.scatter_reduce(0, index, messages, how, include_self=False)


def rspmm(
    index, kind, weight, relation, input, sum="add", mul="mul", num_rows=None, rotation_width=0
):
    messages = weight[:, None] * combine(relation[kind], input[index[1]], mul, rotation_width)
    return fold(messages, index[0], len(input) if num_rows is None else num_rows, sum)


def pna(index, kind, weight, relation, input, mul="mul"):
    if mul == "rotate":
        squared = weight[:, None] * combine(relation[kind], input[index[1]], mul, 0) ** 2
        squares = fold(squared, index[0], len(input), "add")
    else:
        squares = rspmm(index, kind, weight, relation**2, input**2, "add", mul)
    sum, max, min = (
        rspmm(index, kind, weight, relation, input, each, mul) for each in ("add", "max", "min")
    )
    return sum, squares, max, min


def with_gradients(function, arguments, *more, **options):
    """The outputs, then the gradients of the arguments that require one."""
    out = function(*arguments, *more, **options)
    outs = out if isinstance(out, tuple) else (out,)
    seeds = [
        torch.arange(each.numel()).add(i).cos().view_as(each).to(each)
        for i, each in enumerate(outs)
    ]
    leaves = [each for each in arguments if each is not None and each.requires_grad]
    return *outs, *torch.autograd.grad(outs, leaves, seeds)
