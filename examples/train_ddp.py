"""Trains a small model whose gradients Allfold averages.

mpiexec -n 2 python examples/train_ddp.py --error-bound 1e-4
"""

import argparse

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from allfold.torch import ddp


def train(state: ddp.HookState | None, steps: int) -> tuple[nn.Module, list[float]]:
    """Gives the model and this rank's losses. Without a state, Gloo averages the gradients."""
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 1))
    model = DistributedDataParallel(network)
    if state is not None:
        model.register_comm_hook(state, ddp.allreduce_hook)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05)

    samples = torch.Generator().manual_seed(1 + dist.get_rank())
    losses = []
    for _ in range(steps):
        points = torch.randn(64, 8, generator=samples)
        loss = nn.functional.mse_loss(model(points), torch.sin(points[:, :1]) + points[:, 1:2])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return network, losses


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small model on the ranks of an MPI job.")
    parser.add_argument("--error-bound", type=float, help="compress the gradients within this")
    arguments = parser.parse_args()

    ddp.init_process_group()
    _, losses = train(ddp.HookState(error_bound=arguments.error_bound), steps=200)
    if dist.get_rank() == 0:
        print(
            f"{dist.get_world_size()} ranks: the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}"
        )
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
