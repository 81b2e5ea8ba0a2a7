"""Times the back end "allfold" beside Gloo, in one job.

torchrun --standalone --nproc-per-node 2 bench/torch_backend.py [calls] [fsdp] [ddp] [training]
"""

import argparse
import functools
import inspect
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

from allfold.torch import ddp

ROUNDS = 7
SECONDS_PER_BATCH = 0.05
WIDTH, LAYERS, CONTEXT, BATCH = 256, 4, 32, 4

Rivals = dict[str, Callable[[], object]]


def say(text: str) -> None:
    if dist.get_rank() == 0:
        print(text, flush=True)


def seconds_per_call(call: Callable[[], object], calls: int) -> float:
    dist.barrier()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    slowest = torch.tensor((time.perf_counter() - start) / calls)
    dist.all_reduce(slowest, dist.ReduceOp.MAX)
    return float(slowest)


def contest(title: str, rivals: Rivals) -> None:
    """Prints the median of batches, in which the rivals take turns. The first is the baseline."""
    calls = {}
    for name, call in rivals.items():
        seconds_per_call(call, 2)
        calls[name] = max(2, int(SECONDS_PER_BATCH / seconds_per_call(call, 3)))
    rounds = [
        [seconds_per_call(call, calls[name]) for name, call in rivals.items()]
        for _ in range(ROUNDS)
    ]
    times = [statistics.median(column) for column in zip(*rounds, strict=True)]
    cells = [
        f"{name} {each * 1e6:,.1f} us ({times[0] / each:.2f}x)"
        for name, each in zip(rivals, times, strict=True)
    ]
    say(" | ".join([title, *cells]))


def time_calls(groups: dict[str, Any], arguments: argparse.Namespace) -> None:
    def compare(title: str, call: Callable[..., object], *tensors: Tensor) -> None:
        contest(
            title,
            {
                name: functools.partial(call, *tensors, group=group)
                for name, group in groups.items()
            },
        )

    def start_and_wait(tensor: Tensor, group: Any) -> None:
        dist.all_reduce(tensor, group=group, async_op=True).wait()

    def exchange(tensor: Tensor, group: Any) -> None:
        peer = dist.get_rank() ^ 1
        for call in (dist.send, dist.recv) if peer % 2 else (dist.recv, dist.send):
            call(tensor, peer, group)

    for size in 8, 1000, 32_000, 250_000, 1 << 20, 25 << 20:
        compare(f"all_reduce, {size} B", dist.all_reduce, torch.zeros(size // 4))
    compare("all_reduce with async_op, 8 B", start_and_wait, torch.zeros(2))
    part = torch.zeros((25 << 18) // dist.get_world_size())
    whole = part.repeat(dist.get_world_size())
    compare("all_gather, 25 MiB", dist.all_gather_single, whole, part)
    compare("reduce_scatter, 25 MiB", dist.reduce_scatter_single, part, whole)
    compare("broadcast, 25 MiB", functools.partial(dist.broadcast, src=0), whole)
    compare("all_to_all, 25 MiB", dist.all_to_all_single, whole.clone(), whole)
    if dist.get_world_size() % 2 == 0:
        compare("send and recv, 8 B", exchange, torch.zeros(2))
        compare("send and recv, 25 MiB", exchange, whole)


class Transformer(nn.Module):
    """Predicts the next byte of a text, with 3.3 million parameters."""

    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.letters, self.places = nn.Embedding(256, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, 0, batch_first=True, norm_first=True)
            for _ in range(LAYERS)
        )
        self.head = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256))

    def forward(self, windows: Tensor) -> Tensor:
        state = self.letters(windows[:, :-1]) + self.places.weight
        mask = nn.Transformer.generate_square_subsequent_mask(CONTEXT)
        for layer in self.layers:
            state = layer(state, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(state).flatten(0, 1), windows[:, 1:].flatten())


def windows_of(module: Any) -> Tensor:
    """The source of a module of Python's own library serves as text."""
    return torch.tensor(list(inspect.getsource(module).encode())).unfold(0, CONTEXT + 1, 1)


def stepper(model: nn.Module) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4, fused=True)
    windows, draws = windows_of(argparse), torch.Generator().manual_seed(dist.get_rank())

    def step() -> None:
        optimizer.zero_grad()
        model(windows[torch.randint(len(windows), (BATCH,), generator=draws)]).backward()
        optimizer.step()

    return step


def time_fsdp(groups: dict[str, Any], arguments: argparse.Namespace) -> None:
    def sharded(group: Any) -> nn.Module:
        model, mesh = Transformer(), DeviceMesh.from_group(group, "cpu")
        for part in *model.layers, model:
            fully_shard(part, mesh=mesh)
        return model

    contest("FSDP2 step", {name: stepper(sharded(group)) for name, group in groups.items()})


def replicas(groups: dict[str, Any], bound: float) -> dict[str, nn.Module]:
    models = {
        name: DistributedDataParallel(Transformer(), process_group=group)
        for name, group in groups.items()
    }
    for name, feedback in ("compressed", True), ("no feedback", False):
        models[name] = DistributedDataParallel(Transformer())
        ddp.compress_gradients(models[name], relative_bound=bound, error_feedback=feedback)
    return dict(models)


def time_ddp(groups: dict[str, Any], arguments: argparse.Namespace) -> None:
    models = replicas(groups, arguments.relative_bound)
    contest("DDP step", {name: stepper(model) for name, model in models.items()})


def compare_training(groups: dict[str, Any], arguments: argparse.Namespace) -> None:
    for name, model in replicas(groups, arguments.relative_bound).items():
        step = stepper(model)
        seconds = seconds_per_call(step, arguments.steps)
        with torch.no_grad():
            loss = model(windows_of(inspect)[::500])
        say(f"{name}: {seconds * 1e3:.0f} ms a step, and a loss of {loss:.4f} on another text")


def main() -> None:
    parts = {"calls": time_calls, "fsdp": time_fsdp, "ddp": time_ddp, "training": compare_training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["calls", "fsdp", "ddp"], help=", ".join(parts))
    parser.add_argument("--relative-bound", type=float, default=0.25)
    parser.add_argument("--steps", type=int, default=300, help="of each training run")
    arguments = parser.parse_args()
    dist.init_process_group("allfold")
    groups = {"Gloo": dist.new_group(backend="gloo"), "Allfold": dist.group.WORLD}
    for part in arguments.parts:
        parts[part](groups, arguments)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
