"""Runs each scenario on three forked ranks, and prints as JSON how each rank ended.

Forking spares every rank the seconds that importing PyTorch takes.
"""

import ctypes
import json
import os
import signal
import sys
import tempfile
import threading
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch._dynamo  # DDP imports it, which would count against a rank's time.
import torch.distributed as dist

import allfold.torch.backend  # noqa: F401

SIZE = 3
LONG = 1 << 20


def in_a_while(number):
    # A shell that runs the tests in the background leaves SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), number)).start()


def killed_before(rank):
    dist.barrier()
    if rank == 2:
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(torch.ones(3))


def killed_during(rank):
    if rank == 2:
        in_a_while(signal.SIGKILL)
    while True:
        dist.all_reduce(torch.zeros(LONG), async_op=True).get_future().wait()


def killed_with_a_forked_child(rank):
    if rank == 2:
        if os.fork() == 0:
            time.sleep(1)
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)
    dist.recv(torch.ones(1), 2) if rank == 0 else dist.send(torch.ones(LONG), 2)


def left(rank):
    if rank != 2:
        dist.broadcast(torch.ones(3), 2)


def left_after_its_part(rank):
    time.sleep(0.5 * (rank == 1))
    dist.reduce(torch.ones(3), 0)


def late(rank):
    dist.group.WORLD.set_timeout(timedelta(seconds=0.5))
    time.sleep(1.5 * (rank == 2))
    dist.all_reduce(torch.ones(3))


def late_for_a_message(rank):
    dist.group.WORLD.set_timeout(timedelta(seconds=0.5))
    time.sleep(1.5) if rank == 2 else dist.recv(torch.ones(3), 2)


def late_for_a_monitored_barrier(rank):
    time.sleep(1.5) if rank == 2 else dist.monitored_barrier(timeout=timedelta(seconds=0.5))


def other_length(rank):
    dist.all_reduce(torch.ones(LONG if rank == 2 else 3))


def other_type(rank):
    dist.all_reduce(torch.ones(3, dtype=torch.int32 if rank == 2 else torch.float32))


def other_call(rank):
    dist.barrier() if rank == 2 else dist.all_reduce(torch.ones(3))


def long_message(rank):
    if rank == 2:
        dist.send(torch.ones(LONG), 0)
    if rank == 0:
        dist.recv(torch.ones(3), 2)
    dist.barrier()


def failure_in_backward(rank):
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    if rank != 2:
        model(torch.ones(2)).sum().backward()


def ctrl_c(rank):
    if rank == 2:
        time.sleep(1.5)
        return
    in_a_while(signal.SIGINT)
    dist.all_reduce(torch.ones(3)) if rank == 0 else dist.irecv(torch.ones(3), 2).wait()


def ctrl_c_in_a_work(rank):
    if rank != 0:
        time.sleep(1.5)
        return
    work = dist.all_reduce(torch.ones(3), async_op=True)
    time.sleep(0.1)
    in_a_while(signal.SIGINT)
    work.wait()


def pending_at_exit(rank):
    time.sleep(0.3 * rank)
    threading.Thread(target=dist.recv, args=(torch.ones(1),), daemon=True).start()
    dist.all_reduce(torch.ones(LONG)[::2], async_op=True).get_future().then(
        lambda _: time.sleep(0.1)
    )


def used_in_a_child(rank):
    if (child := os.fork()) == 0:
        try:
            dist.barrier()
        except RuntimeError as error:
            sys.exit(0 if "forked" in str(error) else 1)
        sys.exit(1)
    assert os.waitpid(child, 0)[1] == 0
    dist.barrier()


def started_again(rank):
    store = dist.distributed_c10d._get_default_store().underlying_store.underlying_store
    dist.destroy_process_group()
    time.sleep(0.3 * (rank == 0))
    dist.init_process_group("allfold", store=store, rank=rank, world_size=SIZE)
    dist.all_reduce(mine := torch.ones(1))
    assert mine.item() == SIZE


def absent_from_a_new_group(rank):
    time.sleep(1) if rank == 2 else dist.new_group(timeout=timedelta(seconds=0.5))


def signal_handlers():
    action = (ctypes.c_void_p * 32)()
    return [
        ctypes.CDLL(None).sigaction(number, None, action) or action[0] for number in range(1, 32)
    ]


def be_a_rank(scenario, rank, folder):
    os.dup2(os.open(folder / f"{rank}.log", os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
    before = signal_handlers()
    store = dist.PrefixStore("job", dist.FileStore(str(folder / "store")))
    dist.init_process_group(
        "allfold", store=store, rank=rank, world_size=SIZE, timeout=timedelta(seconds=30)
    )
    assert signal_handlers() == before
    signal.alarm(20)
    globals()[scenario](rank)
    sys.exit()  # Python's own way out is part of each scenario.


def main():
    endings = {}
    for scenario in sys.argv[2:]:
        folder = Path(tempfile.mkdtemp(dir=sys.argv[1]))
        ranks = [os.fork() or be_a_rank(scenario, rank, folder) for rank in range(SIZE)]
        statuses = [os.waitstatus_to_exitcode(os.waitpid(each, 0)[1]) for each in ranks]
        logs = [(folder / f"{rank}.log").read_text() for rank in range(SIZE)]
        endings[scenario] = list(zip(statuses, logs, strict=True))
    Path(sys.argv[1], "endings.json").write_text(json.dumps(endings))


main()
