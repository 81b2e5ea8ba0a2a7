"""The back end on CUDA tensors, beside NCCL. Both ranks share one GPU."""

import os
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_two_ranks_share_a_gpu():
    torchrun = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    job = subprocess.run([sys.executable, *torchrun, "--nproc-per-node=2", __file__], timeout=100)
    assert job.returncode == 0


def check_calls(rank):
    for count in 5, 1 << 22:
        for waits in False, True:
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(10_000_000)
                values = torch.arange(count, device="cuda").remainder(999).float()
                work = dist.all_reduce(mine := values * (rank + 1), async_op=not waits)
                assert waits or work.get_future().wait()
                assert torch.equal(mine, values * 3)
                dist.all_reduce(mine[::2])
                assert torch.equal(mine[::2], values[::2] * 6)
                dist.all_gather(
                    parts := [torch.empty_like(values) for _ in range(2)], values + rank
                )
                assert torch.equal(parts[1], values + 1)
                dist.reduce_scatter_tensor(mine, torch.cat(parts), dist.ReduceOp.AVG)
                assert torch.equal(mine, values + rank)
                dist.all_to_all_single(
                    both := torch.empty(2 * count, device="cuda"), torch.cat(parts)
                )
                assert torch.equal(both, (values + rank).repeat(2))
                dist.send(values, 1) if rank == 0 else dist.recv(mine, 0)
                assert torch.equal(mine, values)


def check_ddp(rank):
    from allfold.torch import ddp

    for bound in None, 1e-3:
        model = DistributedDataParallel(torch.nn.Linear(100_000, 1, bias=False, device="cuda"))
        if bound:
            ddp.compress_gradients(model, error_bound=bound)
        points = torch.linspace(0, 1, 100_000, device="cuda")
        model(points * (rank + 1)).backward()
        assert (model.module.weight.grad - points * 1.5).abs().max() <= (bound or 0) + 1e-6


if __name__ == "__main__":
    from allfold.torch import backend

    backend.register()  # A build folder has no entry point.
    dist.init_process_group("allfold")
    check_calls(int(os.environ["RANK"]))
    check_ddp(int(os.environ["RANK"]))
    dist.destroy_process_group()
