"""Trains PyTorch Geometric's GraphSAGE twice: as it is, and with Allfold's aggregation.

    pip install torch_geometric
    python examples/train_pyg.py

The graph is random: nodes of one class link more often, and their features are mostly noise.
"""

import time
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import GraphSAGE

import allfold.torch

NODES, EDGES, CLASSES, WIDTH = 10_000, 150_000, 5, 32


def use_allfold(layer: Any) -> None:
    """This serves any layer whose message is the source's features."""

    def propagate(edge_index: Tensor, x: tuple[Tensor, Tensor], size: Any) -> Tensor:
        return allfold.torch.propagate(x, edge_index, aggr=layer.aggr, size=size)

    layer.propagate = propagate


def train(replaces: bool) -> None:
    torch.manual_seed(0)
    labels = torch.arange(NODES) % CLASSES
    x = torch.randn(NODES, WIDTH) + 0.2 * torch.randn(CLASSES, WIDTH)[labels]
    source, target = torch.randint(NODES, (2, EDGES))
    alike = target - labels[target] + labels[source]
    edge_index = torch.stack([source, alike.where(torch.rand(EDGES) < 0.3, target)])
    model = GraphSAGE(WIDTH, 64, num_layers=2, out_channels=CLASSES)
    for layer in model.convs if replaces else []:
        use_allfold(layer)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    known = torch.arange(NODES) < NODES // 2
    start = time.perf_counter()
    for _ in range(40):
        optimiser.zero_grad()
        loss: Any = torch.nn.functional.cross_entropy(model(x, edge_index)[known], labels[known])
        loss.backward()
        optimiser.step()
    took = time.perf_counter() - start
    accuracy = (model(x, edge_index).argmax(1) == labels)[~known].float().mean()
    print(f"{'Allfold' if replaces else 'PyG':8} test accuracy {accuracy:.3f}, {took:.2f} s")


if __name__ == "__main__":
    train(replaces=False)
    train(replaces=True)
