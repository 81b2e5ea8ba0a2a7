"""PyTorch's own distributed tools give what they give on Gloo."""

import os
import shutil
import tempfile

import pytest
import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.nn.parallel import DistributedDataParallel

from allfold.torch import distributed, generalized_rspmm

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def assert_alike(ours, gloos):
    """Two ranks' sums have no order, so there the bits are equal."""
    exactly = {"rtol": 0, "atol": 0} if SIZE == 2 else {}
    torch.testing.assert_close(ours, gloos, **exactly)


def network(sparse=False):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Embedding(50, 32, sparse=sparse), nn.Linear(32, 301), nn.Tanh(), nn.Linear(301, 50)
    )


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
    words = torch.randint(50, (5, 16), generator=torch.Generator().manual_seed(RANK))
    losses = []
    for batch in words:
        losses.append(nn.functional.cross_entropy(model(batch), batch // 2))
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    return torch.stack(losses).detach()


def sharded(group):
    model, mesh = network(), DeviceMesh.from_group(group, "cpu")
    fully_shard(model[1], mesh=mesh)
    return fully_shard(model, mesh=mesh)


@pytest.mark.parametrize("sparse", [False, True])
def test_ddp(gloo, sparse):
    def losses(group):
        return train(
            DistributedDataParallel(network(sparse), process_group=group, bucket_cap_mb=0.02)
        )

    assert_alike(losses(None), losses(gloo))


def test_fsdp2_and_its_checkpoint(gloo):
    ours, gloos = sharded(dist.group.WORLD), sharded(gloo)
    ours.set_allocate_memory_from_process_group_for_comm(True)
    assert_alike(train(ours), train(gloos))
    dist.broadcast_object_list(folder := [tempfile.mkdtemp() if RANK == 0 else None])
    checkpoint.save(ours.state_dict(), checkpoint_id=folder[0])
    loaded = sharded(dist.group.WORLD).state_dict()
    checkpoint.load(loaded, checkpoint_id=folder[0])
    for name, expected in gloos.state_dict().items():
        assert_alike(loaded[name].full_tensor(), expected.full_tensor())
    if RANK == 0:
        shutil.rmtree(folder[0])


def test_dtensor(gloo):
    def results(group):
        mesh = DeviceMesh.from_group(group, "cpu")
        whole = torch.randn(7, 13, generator=torch.Generator().manual_seed(RANK))
        rows = distribute_tensor(whole, mesh, [Shard(0)])
        columns = rows.redistribute(mesh, [Shard(1)])
        partial = DTensor.from_local(whole, mesh, [Partial()])
        return [
            (columns @ columns.T).full_tensor(),
            partial.redistribute(mesh, [Shard(0)]).to_local(),
            partial.redistribute(mesh, [Replicate()]).to_local(),
        ]

    assert_alike(results(dist.group.WORLD), results(gloo))


def test_compiled_functional_collectives(gloo):
    def work(x, group):
        gathered = functional.all_gather_single(x.sin(), 0, group)
        part = functional.reduce_scatter_single(gathered * 2, "sum", 0, group)
        return functional.all_reduce(part + x, "max", group) + 1

    x = torch.randn(6, 5, generator=torch.Generator().manual_seed(RANK))
    compiler = os.environ.get("ALLFOLD_TEST_COMPILER", "aot_eager")
    compiled = torch.compile(work, fullgraph=True, backend=compiler)
    assert_alike(compiled(x, dist.group.WORLD), compiled(x, gloo))


@pytest.mark.parametrize("aggregate", ["add", "mean", "max"])
def test_a_graph_may_be_split_over_a_process_group(gloo, aggregate):
    torch.manual_seed(1)
    edges, types = torch.randint(20, (2, 90)), torch.randint(3, (90,))
    operands = torch.randn(3, 8, requires_grad=True), torch.randn(20, 8, requires_grad=True)
    expected = generalized_rspmm(edges, types, None, *operands, aggregate)
    for group in None, gloo:
        own = edges[:, RANK::SIZE], types[RANK::SIZE], None
        got = distributed.generalized_rspmm(*own, *operands, aggregate, comm=group)
        torch.testing.assert_close(got, expected)
        torch.testing.assert_close(
            *(
                torch.autograd.grad(each.sum(), operands, retain_graph=True)
                for each in (got, expected)
            )
        )
    with pytest.raises(ValueError, match="ranks differ in num_rows"):
        distributed.generalized_rspmm(*own, *operands, num_rows=20 + RANK)
