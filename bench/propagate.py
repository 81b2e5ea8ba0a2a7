"""Times propagate, forward and backward, beside the fastest of PyTorch's own ways.

    python bench/propagate.py GRAPH.npz ...

The graphs are those of rspmm.py, without their relations. Every contender gets its sorted graph
beforehand, but for the column "cached", where propagate finds its plan by comparing the edges.
PyTorch Geometric takes part if it is installed.
"""

import argparse
import importlib.util
import statistics
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from rspmm import MESSAGE_LIMIT, Problem, seconds
from torch import Tensor

from allfold.torch import Plan, propagate

Layer = Callable[[Tensor], Tensor]


def rivals(index: Tensor, x: Tensor, compiles: bool) -> dict[str, Layer]:
    nodes = len(x)
    source, target = index[:, index[1].argsort(stable=True)]
    starts = torch.searchsorted(target, torch.arange(nodes + 1, device=x.device))
    with warnings.catch_warnings(action="ignore"):
        ones = x.new_ones(len(source))
        matrix = torch.sparse_coo_tensor(index.flip(0), ones, (nodes, nodes)).to_sparse_csr()

    def scatter(each: Tensor) -> Tensor:
        return torch.zeros_like(each).index_add(0, target, each.index_select(0, source))

    layers: dict[str, Layer] = {
        "embedding_bag": lambda each: torch.nn.functional.embedding_bag(
            source, each, starts[:-1], mode="sum"
        ),
        "CSR": lambda each: matrix @ each,
    }
    if len(source) * x[0].nbytes > MESSAGE_LIMIT // 4:
        return layers
    if compiles:
        torch.compiler.reset()
        layers["compiled"] = torch.compile(scatter)
    if importlib.util.find_spec("torch_geometric"):
        convolution = importlib.import_module("torch_geometric.nn").SimpleConv()
        layers["PyG"] = lambda each: convolution(each, index)
    return layers


def compare(index: Tensor, x: Tensor, options: argparse.Namespace) -> list[float]:
    """Prints a line, and gives the speed-ups forward, and forward and backward."""
    plan = Plan(index, None, len(x), source_first=True)
    leaf = x.clone().requires_grad_()

    def time(layer: Layer) -> list[float]:
        torch.testing.assert_close(layer(x), propagate(x, index), rtol=1e-3, atol=1e-2)
        works = (lambda: layer(x)), (lambda: torch.autograd.grad(layer(leaf), leaf, x))
        works[1]()
        return [seconds(work, options.budget, options.device) for work in works]

    ours = time(lambda each: propagate(each, None, plan=plan))
    cached = time(lambda each: propagate(each, index))
    theirs = {name: time(layer) for name, layer in rivals(index, x, not options.no_compile).items()}
    ratios = []
    for part in range(2):
        fastest, name = min((times[part], name) for name, times in theirs.items())
        ratios.append(fastest / ours[part])
        against = f"{ratios[-1]:5.1f}x {name:14}{fastest / cached[part]:5.1f}x"
        print(
            f"{ours[part] * 1e3:9.3f} ms {against}",
            end="",
        )
    print(flush=True)
    return ratios


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("graphs", nargs="+", type=Path)
    parser.add_argument("--widths", nargs="+", type=int, default=[1, 4, 16, 32, 64, 512])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for each figure")
    parser.add_argument(
        "--no-compile", action="store_true", help="leave compiled gather/scatter out"
    )
    options = parser.parse_args()
    print(f"{'width':>19}{'forward':>12}{'cached':>28}{'and backward':>14}{'cached':>26}")
    rows = []
    for path in options.graphs:
        for width in options.widths:
            problem = Problem.load(path, width, options.device)
            print(f"{path.stem:14}{width:5}", end="")
            rows.append(compare(problem.edge_index, problem.input, options))
    for title, ratios in zip(
        ("forward", "forward and backward"), zip(*rows, strict=True), strict=True
    ):
        mean = statistics.geometric_mean(ratios)
        print(f"{title}: geometric mean {mean:.1f}x, worst {min(ratios):.2f}x")


if __name__ == "__main__":
    main()
