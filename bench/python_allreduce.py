"""Times a float32 sum in place, as called from Python: Allfold beside mpi4py and Gloo.

mpiexec -n 2 python bench/python_allreduce.py
"""

import statistics
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from mpi4py import MPI

import allfold
from allfold.torch import ddp

WORLD = MPI.COMM_WORLD
ROUNDS = 7
SECONDS_PER_BATCH = 0.03


def seconds_per_call(call: Callable[[], object], calls: int) -> float:
    WORLD.Barrier()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    slowest: float = WORLD.allreduce(time.perf_counter() - start, MPI.MAX)
    return slowest / calls


def contest(size: int) -> dict[str, float]:
    """The median of batches, in which the rivals take turns."""
    tensor = torch.zeros(size // 4)
    array = tensor.numpy()
    rivals: dict[str, Callable[[], object]] = {
        "Allfold, NumPy": lambda: allfold.allreduce(array, WORLD),
        "mpi4py": lambda: WORLD.Allreduce(MPI.IN_PLACE, array),
        "Allfold, tensor": lambda: allfold.allreduce(tensor, WORLD),
        "Gloo": lambda: dist.all_reduce(tensor),
    }
    calls = {}
    for name, call in rivals.items():
        seconds_per_call(call, 3)
        calls[name] = max(2, int(SECONDS_PER_BATCH / seconds_per_call(call, 5)))
    rounds = [
        {name: seconds_per_call(call, calls[name]) for name, call in rivals.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(each[name] for each in rounds) for name in rivals}


def main() -> None:
    ddp.init_process_group()
    for size in 8, 4 << 10, 256 << 10, 16 << 20:
        cells = [f"{name} {seconds * 1e6:.2f} us" for name, seconds in contest(size).items()]
        if WORLD.rank == 0:
            print(f"{size} B:", " | ".join(cells))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
