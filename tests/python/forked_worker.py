"""A DataLoader's worker uses threads, after its parent has used those of Allfold or of PyTorch."""

import sys
from pathlib import Path

import torch


def work():
    # With PyTorch's threads in the parent, Allfold is loaded only after the fork.
    import allfold.torch

    packed = allfold.compress(field, error_bound=0, threads=2)
    assert allfold.decompress(packed, threads=2).tobytes() == field.tobytes()
    return allfold.torch.generalized_rspmm(edges, edges[0], None, ones, ones)[:, 0].numpy()


def count_threads():
    return len(list(Path("/proc/self/task").iterdir()))


def load(_):
    torch.set_num_threads(2)  # A worker starts with one.
    before = count_threads()
    return work().tolist(), count_threads() - before


field = torch.arange(1 << 19, dtype=torch.float32).sin().numpy()
edges, ones = torch.randint(99, (2, 30000)), torch.ones(99, 128)
torch.set_num_threads(2)
if sys.argv[1] == "allfold":
    work()
else:
    torch.ones(1 << 22).sum()
loader = torch.utils.data.DataLoader(
    [0], collate_fn=load, num_workers=1, timeout=60, multiprocessing_context="fork"
)
[(degrees, new_threads)] = loader
assert degrees == edges[0].bincount().tolist()
assert new_threads == 1
