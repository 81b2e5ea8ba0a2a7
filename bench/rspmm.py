"""Times allfold.torch beside a peer's generalized_rspmm, torch.sparse and gather/scatter.

    PYTHONPATH=ULTRA python bench/rspmm.py --peer ultra.rspmm GRAPH.npz ...

A graph file holds the arrays `head`, `relation` and `tail`, and the scalars `num_nodes` and
`num_relations`. Inverse edges are added, as ULTRA adds them. Without a peer, no target is judged.
"""

import argparse
import ctypes
import importlib
import json
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch._functorch.config
from torch import Tensor

import allfold.torch

Rspmm = Callable[..., Tensor]
Work = Callable[[], object]

CASES = "forward", "planned", "wide", "backward", "pna", "step", "memory"
WIDE = 4096
LAYERS = 6
# Extra memory must not grow with the width. The fixed part covers whole pages and a first call.
BYTES_EACH = 128
BYTES_FIXED = 8 << 20
SLOW = 1.5  # Seconds.
# The least geometric mean, and the least single ratio, against the peer.
TARGETS: dict[str, dict[str, tuple[float, float]]] = {
    "cpu": {
        "forward": (8, 2),
        "planned": (4, 0),
        "wide": (0, 1.3),
        "backward": (35, 10),
        "pna": (8, 0),
        "step": (15, 0),
    },
    "cuda": {"forward": (2, 0), "backward": (3, 0)},
}
# Contenders that store a message for each edge sit out past this many bytes of messages.
MESSAGE_LIMIT = 2 << 30


@dataclass
class Problem:
    edge_index: Tensor
    edge_type: Tensor
    edge_weight: Tensor
    relation: Tensor
    input: Tensor

    @classmethod
    def load(cls, path: Path, width: int, device: str) -> "Problem":
        with np.load(path) as file:
            head, kind, tail = (
                torch.from_numpy(file[key]).long().to(device)
                for key in ("head", "relation", "tail")
            )
            nodes, relations = int(file["num_nodes"]), int(file["num_relations"])
        return cls(
            torch.stack([torch.cat([head, tail]), torch.cat([tail, head])]),
            torch.cat([kind, kind + relations]),
            torch.ones(2 * len(head), device=device),
            torch.randn(2 * relations, width, device=device),
            torch.randn(nodes, width, device=device),
        )

    @property
    def graph(self) -> tuple[Tensor, Tensor, Tensor]:
        return self.edge_index, self.edge_type, self.edge_weight

    def leaves(self) -> tuple[Tensor, Tensor]:
        return self.relation.detach().requires_grad_(), self.input.detach().requires_grad_()


@dataclass
class Row:
    case: str
    graph: str
    width: int
    figures: dict[str, float] = field(default_factory=dict)  # Seconds, or bytes for "memory".


# A backward pass is timed many times, so it must leave its saved tensors as they are.
torch._functorch.config.donated_buffer = False


def gather_scatter(
    index: Tensor, kind: Tensor, weight: Tensor, relation: Tensor, x: Tensor
) -> Tensor:
    messages = relation.index_select(0, kind) * x.index_select(0, index[1]) * weight[:, None]
    return torch.zeros_like(x).index_add_(0, index[0], messages)


def sparse_rspmm(problem: Problem) -> Rspmm:
    """A CSR matrix, built beforehand, that weighs and sums the gathered messages."""
    edges = torch.arange(len(problem.edge_type), device=problem.input.device)
    with warnings.catch_warnings(action="ignore"):
        matrix = torch.sparse_coo_tensor(
            torch.stack([problem.edge_index[0], edges]),
            problem.edge_weight,
            (len(problem.input), len(edges)),
        ).to_sparse_csr()
    return lambda index, kind, _, relation, x: (
        matrix @ (relation.index_select(0, kind) * x.index_select(0, index[1]))
    )


def forward(rspmm: Rspmm, problem: Problem) -> Work:
    return lambda: rspmm(*problem.graph, problem.relation, problem.input)


def planned(rspmm: Rspmm, problem: Problem) -> Work:
    """Forward, on a graph that has no plan yet."""
    work = forward(rspmm, problem)

    def anew() -> object:
        allfold.torch.plan_cache.clear()
        return work()

    return anew


def backward(rspmm: Rspmm, problem: Problem) -> Work:
    leaves = problem.leaves()
    out = rspmm(*problem.graph, *leaves)
    return lambda: torch.autograd.grad(out, leaves, problem.input, retain_graph=True)


def pna(rspmm: Rspmm, problem: Problem) -> Work:
    graph, relation, x = problem.graph, problem.relation, problem.input
    if rspmm is allfold.torch.generalized_rspmm:
        return lambda: allfold.torch.pna(*graph, relation, x)
    return lambda: (
        rspmm(*graph, relation, x),
        rspmm(*graph, relation**2, x**2),
        rspmm(*graph, relation, x, sum="max"),
        rspmm(*graph, relation, x, sum="min"),
    )


def step(rspmm: Rspmm, problem: Problem) -> Work:
    """As in training, each step drops a few edges, and so needs a new plan."""
    relation, x = problem.leaves()
    generator = torch.Generator().manual_seed(0)
    edges = len(problem.edge_type)

    def work() -> object:
        kept = torch.ones(edges, dtype=torch.bool, device=x.device)
        kept[torch.randint(edges, (16,), generator=generator)] = False
        positions = kept.nonzero()[:, 0]
        graph = [tensor.index_select(-1, positions) for tensor in problem.graph]
        hidden = x
        for _ in range(LAYERS):
            hidden = rspmm(*graph, relation, hidden)
        return torch.autograd.grad(hidden, (relation, x), problem.input)

    allfold.torch.plan_cache.clear()
    return work


def seconds(work: Work, budget: float, device: str) -> float:
    """The median of at least three runs after a first, or of fewer if they are slow."""
    times: list[float] = []
    while sum(times) < (budget if len(times) > 3 else max(budget, SLOW)):
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times)


def extra_memory(rspmm: Rspmm, problem: Problem) -> int:
    """How far resident memory rises past the results, in a forward and backward pass with a new
    plan and all three gradients."""

    def status(key: str) -> int:
        return int(Path("/proc/self/status").read_text().split(key)[1].split()[0]) << 10

    leaves = problem.edge_weight.detach().requires_grad_(), *problem.leaves()
    allfold.torch.plan_cache.clear()
    allfold.torch.empty_cache()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS:")
    out = rspmm(problem.edge_index, problem.edge_type, *leaves)
    results = out, *torch.autograd.grad(out, leaves, problem.input)
    return max(0, status("VmHWM:") - before - sum(each.nbytes for each in results))


def measure(case: str, problem: Problem, peer: Rspmm | None, options: Any) -> dict[str, float]:
    contenders: dict[str, Rspmm] = {"allfold": allfold.torch.generalized_rspmm}
    if peer is not None:
        contenders["peer"] = peer
    messages = len(problem.edge_type) * problem.input[0].nbytes
    if case in ("forward", "backward", "memory") and messages <= options.message_limit:
        contenders["gather/scatter"] = gather_scatter
        if case != "memory":
            contenders["torch.sparse"] = sparse_rspmm(problem)
            torch.compiler.reset()
            contenders["compiled"] = torch.compile(gather_scatter)
    if case == "memory":
        figures = {name: float(extra_memory(each, problem)) for name, each in contenders.items()}
        allowed = BYTES_EACH * (len(problem.edge_type) + len(problem.input)) + BYTES_FIXED
        return figures | {"edges x width": messages, "allowed": allowed}
    if case == "forward":
        expected = forward(contenders["allfold"], problem)()
        for each in list(contenders.values())[1:]:
            torch.testing.assert_close(forward(each, problem)(), expected, rtol=1e-3, atol=1e-2)
    prepare = {
        "forward": forward,
        "planned": planned,
        "wide": forward,
        "backward": backward,
        "pna": pna,
        "step": step,
    }
    works = {name: prepare[case](each, problem) for name, each in contenders.items()}
    works.get("compiled", list)()  # The first call compiles.
    return {name: seconds(work, options.budget, options.device) for name, work in works.items()}


def describe(row: Row) -> str:
    ours = row.figures["allfold"]
    if row.case == "memory":
        cells = [f"{name} {size / 2**20:.1f} MiB" for name, size in row.figures.items()]
    else:
        cells = [f"{ours * 1e3:9.3f} ms"]
        cells += [f"{name} {each / ours:5.1f}x" for name, each in list(row.figures.items())[1:]]
    return f"{row.case:9}{row.graph:14}{row.width:5}  " + "  ".join(cells)


def judge(rows: list[Row], device: str) -> None:
    def verdict(is_met: bool) -> str:
        return "met" if is_met else "MISSED"

    for case, (least_mean, least) in TARGETS[device].items():
        compared = [row.figures for row in rows if row.case == case and "peer" in row.figures]
        if ratios := [figures["peer"] / figures["allfold"] for figures in compared]:
            for name, ratio, target in (
                ("geometric mean", statistics.geometric_mean(ratios), least_mean),
                ("worst", min(ratios), least),
            ):
                if target:
                    print(
                        f"{case}: {name} {ratio:.1f}x, target {target}x: {verdict(ratio >= target)}"
                    )
    if sizes := [row.figures for row in rows if row.case == "memory"]:
        is_met = all(figures["allfold"] <= figures["allowed"] for figures in sizes)
        print(f"memory: {BYTES_EACH} bytes an edge or node at every width: {verdict(is_met)}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("graphs", nargs="+", type=Path)
    parser.add_argument("--peer", help="a module with a generalized_rspmm, such as ultra.rspmm")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--widths", nargs="+", type=int, default=[64, 512])
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", choices=TARGETS, default="cpu")
    parser.add_argument("--budget", type=float, default=1.0, help="seconds for each figure")
    parser.add_argument(
        "--message-limit",
        type=int,
        default=MESSAGE_LIMIT,
        help="leave out torch.sparse and gather/scatter past this many bytes of messages",
    )
    parser.add_argument("--json", type=Path, help="save the figures here")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    peer = importlib.import_module(options.peer).generalized_rspmm if options.peer else None

    # The first such call imports much of PyTorch.
    leaf = torch.ones(1, requires_grad=True)
    torch.autograd.grad(leaf * 2, leaf, torch.ones(1))

    rows = []
    for case in options.cases:
        if case == "memory" and options.device != "cpu":
            continue
        for path in options.graphs:
            for width in [WIDE] if case == "wide" else options.widths:
                problem = Problem.load(path, width, options.device)
                rows.append(Row(case, path.stem, width, measure(case, problem, peer, options)))
                print(describe(rows[-1]), flush=True)
    judge(rows, options.device)
    if options.json:
        report = {"version": 1, "threads": options.threads, "rows": [asdict(row) for row in rows]}
        options.json.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
