"""Every call of the back end, against what each rank can work out alone."""

import functools
import itertools
import os
import random
import sys
import threading
from datetime import timedelta
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
RANKS = range(SIZE)
GUARD = 77
FOLDS = {
    ReduceOp.SUM: torch.add, ReduceOp.PRODUCT: torch.mul, ReduceOp.MIN: torch.minimum,
    ReduceOp.MAX: torch.maximum, ReduceOp.BAND: torch.bitwise_and, ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}  # fmt: skip
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.bool]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def data(rank, count, dtype=torch.float32, salt=0):
    """Small integers, so that every order of a fold gives the same."""
    generator = torch.Generator().manual_seed(1000 * salt + rank)
    return torch.randint(0, 4, (count,), generator=generator).to(dtype)


class Guarded:
    """Makes tensors inside larger ones, and checks that nothing else is written."""

    def __init__(self, stride):
        self.stride, self.made = stride, []

    def __call__(self, values):
        whole = torch.full((len(values) * self.stride + 6,), GUARD).to(values.dtype)
        self.made.append(whole)
        return whole[3 : -3 : self.stride].copy_(values)

    def check(self):
        for whole in self.made:
            guard = torch.tensor(GUARD).to(whole.dtype)
            rest = whole.clone()
            rest[3 : -3 : self.stride] = guard
            assert torch.equal(rest.view(torch.uint8), guard.repeat(len(rest)).view(torch.uint8))


def same(got, expected):
    return got.dtype == expected.dtype and torch.equal(
        got.to(torch.complex128), expected.to(torch.complex128)
    )


def end(work):
    if work is not None:
        work.wait()


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_every_op_on_every_type(dtype):
    for op, fold in FOLDS.items():
        mine = data(RANK, 1001, dtype)
        if dtype in FLOATS and op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR):
            with pytest.raises(ValueError, match="bit_"):
                dist.all_reduce(mine, op)
            continue
        dist.all_reduce(mine, op)
        assert same(mine, functools.reduce(fold, (data(rank, 1001, dtype) for rank in RANKS))), op


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int8, torch.int64, torch.float8_e4m3fn])
def test_an_average_is_rounded_once(dtype):
    parts = [(data(rank, 500) * 16 + 64).to(dtype) for rank in RANKS]
    mine = parts[RANK].clone()
    dist.all_reduce(mine, ReduceOp.AVG)
    wide = torch.float64 if dtype is torch.float64 else torch.float32
    assert same(mine, (sum(each.to(wide) for each in parts) / SIZE).to(dtype))


@pytest.mark.parametrize("factor", [0.5, torch.tensor([0.5])])
def test_a_premultiplied_sum_leaves_its_input(factor):
    whole, part = data(RANK, 6 * SIZE), torch.empty(6)
    dist.reduce_scatter_tensor(part, whole, dist._make_nccl_premul_sum(factor))
    assert same(part, sum(data(rank, 6 * SIZE) for rank in RANKS).chunk(SIZE)[RANK] / 2)
    assert same(whole, data(RANK, 6 * SIZE))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bit_sums_accumulate_in_float32(dtype):
    parts = [
        torch.randn(5000, generator=torch.Generator().manual_seed(rank)).to(dtype) for rank in RANKS
    ]
    mine = parts[RANK].clone()
    dist.all_reduce(mine)
    assert same(mine, sum(each.double() for each in parts).float().to(dtype))


def test_reproducible_sums_do_not_depend_on_order_or_buckets():
    from allfold.torch.backend import Options

    group = dist.new_group(pg_options=Options(reproducible=True))
    parts = [
        torch.randn(70_000, generator=torch.Generator().manual_seed(rank)) * 9**rank
        for rank in RANKS
    ]
    whole, cut = parts[RANK].clone(), parts[-1 - RANK].clone()
    dist.all_reduce(whole, group=group)
    for bucket in cut.split([1, 999, 69_000]):
        dist.all_reduce(bucket, group=group)
    assert torch.equal(whole, cut)
    mean = parts[RANK].bfloat16()
    dist.all_reduce(mean, ReduceOp.AVG, group=group)
    torch.testing.assert_close(
        mean, (sum(each.bfloat16().double() for each in parts) / SIZE).bfloat16()
    )
    dist.destroy_process_group(group)


@pytest.mark.parametrize("seed", range(40))
def test_every_collective_in_every_form(seed):
    draw = random.Random(seed)
    dtype = draw.choice([torch.float32, torch.int64, torch.bfloat16, torch.uint8, torch.complex64])
    longest, root = draw.choice([0, 1, 7, 300, 70_001]), draw.randrange(SIZE)
    counts = [draw.randint(0, longest) for _ in RANKS]
    timing = {"async_op": draw.random() < 0.5}
    # Ranks may lay their tensors out differently.
    make = Guarded(random.Random(seed * 9 + RANK).choice([1, 1, 2]))

    def of(rank, count=longest, salt=0):
        return data(rank, count, dtype, salt)

    def blank(count=longest):
        return make(torch.full((count,), 9).to(dtype))

    end(dist.all_reduce(mine := make(of(RANK)), **timing))
    assert same(mine, sum(of(rank) for rank in RANKS))
    end(dist.reduce(mine := make(of(RANK)), root, **timing))
    assert same(mine, sum(of(rank) for rank in RANKS) if root == RANK else of(RANK))
    end(dist.broadcast(mine := make(of(RANK)), root, **timing))
    assert same(mine, of(root))

    end(
        dist.all_gather(
            parts := [blank(each) for each in counts], make(of(RANK, counts[RANK])), **timing
        )
    )
    assert all(same(parts[rank], of(rank, counts[rank])) for rank in RANKS)
    end(dist.all_gather_into_tensor(whole := blank(longest * SIZE), make(of(RANK)), **timing))
    assert same(whole, torch.cat([of(rank) for rank in RANKS]))
    parts = [blank(each) for each in counts] if root == RANK else None
    end(dist.gather(make(of(RANK, counts[RANK])), parts, root, **timing))
    assert root != RANK or all(same(parts[rank], of(rank, counts[rank])) for rank in RANKS)
    parts = [make(of(rank, counts[rank])) for rank in RANKS] if root == RANK else None
    end(dist.scatter(mine := blank(counts[RANK]), parts, root, **timing))
    assert same(mine, of(RANK, counts[RANK]))

    if not dtype.is_complex:
        parts = [make(of(RANK, counts[rank], rank)) for rank in RANKS]
        end(dist.reduce_scatter(mine := blank(counts[RANK]), parts, **timing))
        assert same(mine, sum(of(rank, counts[RANK], RANK) for rank in RANKS))
        whole = make(torch.cat([of(RANK, salt=rank) for rank in RANKS]))
        end(dist.reduce_scatter_tensor(mine := blank(), whole, **timing))
        assert same(mine, sum(of(rank, salt=RANK) for rank in RANKS))

    sizes = [counts[(RANK + rank) % SIZE] for rank in RANKS]
    sent = [of(RANK, sizes[rank], rank) for rank in RANKS]
    expected = torch.cat([of(rank, sizes[rank], RANK) for rank in RANKS])
    end(
        dist.all_to_all(
            parts := [blank(each) for each in sizes], [make(each) for each in sent], **timing
        )
    )
    assert same(torch.cat(parts), expected)
    end(
        dist.all_to_all_single(
            whole := blank(sum(sizes)), make(torch.cat(sent)), sizes, sizes, **timing
        )
    )
    assert same(whole, expected)
    end(dist.barrier(**timing))
    make.check()


@pytest.mark.parametrize("count", [5, 50_000])
def test_an_output_may_share_memory_with_its_input(count):
    whole = data(RANK, count * SIZE)
    dist.all_gather_into_tensor(whole, whole.chunk(SIZE)[RANK])
    assert same(whole, torch.cat([data(rank, count * SIZE).chunk(SIZE)[rank] for rank in RANKS]))
    whole = data(RANK, count * SIZE)
    dist.all_gather_into_tensor(whole, whole[1 : count + 1])
    assert same(whole, torch.cat([data(rank, count * SIZE)[1 : count + 1] for rank in RANKS]))
    whole = data(RANK, count * SIZE)
    dist.reduce_scatter_tensor(mine := whole.chunk(SIZE)[RANK], whole)
    assert same(mine, sum(data(rank, count * SIZE) for rank in RANKS).chunk(SIZE)[RANK])
    whole = data(RANK, count * SIZE)
    dist.all_to_all_single(whole, whole)
    assert same(whole, torch.cat([data(rank, count * SIZE).chunk(SIZE)[RANK] for rank in RANKS]))


def test_elements_count_in_their_logical_order():
    values = torch.arange(24.0).reshape(1, 2, 3, 4)
    with torch.inference_mode():
        mine = values.clone(memory_format=torch.channels_last if RANK else torch.contiguous_format)
        dist.all_reduce(mine, async_op=True).wait()
    assert torch.equal(mine, values * SIZE)
    leaf = values.clone().requires_grad_()
    dist.all_reduce(leaf.transpose(1, 2))
    assert torch.equal(leaf, values * SIZE)


@pytest.mark.parametrize("count", [3, 100_000])
def test_coalesced_calls(count):
    tensors = [data(RANK, count), data(RANK, 6, salt=1).view(2, 3).T]
    dist.all_reduce_coalesced(tensors, async_op=True).wait()
    assert same(tensors[0], sum(data(rank, count) for rank in RANKS))
    assert same(tensors[1], sum(data(rank, 6, salt=1) for rank in RANKS).view(2, 3).T)
    outputs = [[torch.empty(count), torch.empty(2)] for _ in RANKS]
    dist.all_gather_coalesced(outputs, [data(RANK, count), data(RANK, 2, salt=1)])
    assert all(same(outputs[rank][1], data(rank, 2, salt=1)) for rank in RANKS)
    wholes = [torch.empty(count * SIZE), torch.empty(SIZE)]
    with dist._coalescing_manager():
        for whole in wholes:
            dist.all_gather_into_tensor(whole, data(RANK, len(whole) // SIZE))
    assert same(wholes[0], torch.cat([data(rank, count) for rank in RANKS]))


def test_sparse_tensors_are_summed():
    def dense(rank):
        return data(rank, 60).view(20, 3) * (data(rank, 20, salt=1) < rank).unsqueeze(1)

    mine = dense(RANK).to_sparse(1)
    dist.all_reduce(mine, async_op=True).wait()
    assert same(mine.to_dense(), sum(dense(rank) for rank in RANKS))


def test_messages_match_by_tag_and_keep_their_order():
    after, before = (RANK + 1) % SIZE, (RANK - 1) % SIZE
    make = Guarded(1 + RANK % 2)
    counts = [0, 1, 8192, 8193, 300_000] * 3
    sends = [
        dist.isend(make(data(RANK, count, salt=at)), after, tag=at % 3)
        for at, count in enumerate(counts)
    ]
    for at in sorted(range(len(counts)), key=lambda at: -(at % 3)):
        assert dist.recv(got := make(torch.zeros(counts[at])), before, tag=at % 3) == before
        assert same(got, data(before, counts[at], salt=at))
    for each in sends:
        each.wait()
    make.check()


def test_a_receive_from_any_rank_learns_the_sender():
    if RANK != 0:
        dist.send(torch.tensor([RANK]), 0, tag=5)
    heard = [
        (dist.recv(got := torch.tensor([0]), tag=5), got.item()) for _ in RANKS[1:] if RANK == 0
    ]
    assert RANK != 0 or sorted(heard) == [(rank, rank) for rank in RANKS[1:]]


def test_a_batch_and_a_send_that_nobody_waits_for_go_on_during_other_calls(gloo):
    after, before, got = (RANK + 1) % SIZE, (RANK - 1) % SIZE, torch.empty(1 << 20)
    ops = [dist.P2POp(dist.isend, data(RANK, 1 << 20), after), dist.P2POp(dist.irecv, got, before)]
    sending, receiving = dist.batch_isend_irecv(ops)
    if RANK == 0:
        receiving.wait()
    dist.barrier(gloo)
    receiving.get_future().wait()
    sending.wait()
    assert same(got, data(before, 1 << 20))


def test_a_future_completes_while_no_rank_waits(gloo):
    mine, threads, ended = data(RANK, 1 << 20), [], threading.Event()

    def note(future):
        threads.append(threading.current_thread())
        dist.all_reduce(future.value()[0], async_op=True).get_future().wait()
        ended.set()

    if RANK != 0:
        dist.barrier(gloo)
    dist.all_reduce(mine, async_op=True).get_future().then(note)
    if RANK == 0:
        dist.barrier(gloo)
    assert ended.wait(30)
    assert RANK != 0 or threads != [threading.current_thread()]
    assert same(mine, SIZE * sum(data(rank, 1 << 20) for rank in RANKS))


def test_groups_may_be_used_in_different_orders_and_works_dropped():
    groups = [dist.new_group(), dist.new_group()]
    tensors = [torch.ones(100_000)[::2] for _ in groups]
    for at in (0, 1) if RANK else (1, 0):
        for _ in range(3):
            dist.all_reduce(torch.ones(100_000), group=groups[at], async_op=True)
        dist.all_reduce(tensors[at], group=groups[at], async_op=True)
    for group, tensor in zip(groups, tensors, strict=True):
        dist.barrier(group)
        assert tensor.unique().tolist() == [SIZE]
        dist.destroy_process_group(group)


def test_a_wait_that_times_out_leaves_the_call_going(gloo):
    mine = torch.ones(3)
    if RANK == 0:
        work = dist.all_reduce(mine, async_op=True)
        with pytest.raises(RuntimeError, match="Timed out waiting 20ms"):
            work.wait(timedelta(milliseconds=20))
        assert not work.is_completed()
    dist.barrier(gloo)
    work.wait() if RANK == 0 else dist.all_reduce(mine)
    assert mine.tolist() == [SIZE] * 3


def test_subgroups():
    for members in [*itertools.combinations(RANKS, 2), (SIZE - 1,)][-3:]:
        group = dist.new_group(members)
        if RANK in members:
            dist.all_reduce(mine := torch.tensor([2**RANK]), group=group)
            assert mine.item() == sum(2**rank for rank in members)
            dist.monitored_barrier(group)
            dist.destroy_process_group(group)
    dist.all_gather_object(heard := [None] * SIZE, {"rank": RANK})
    assert heard == [{"rank": rank} for rank in RANKS]


def test_buffers_that_the_back_end_allocates_are_shared():
    backend = dist.group.WORLD._get_backend(torch.device("cpu"))
    mine = backend.allocate_tensor(100_000, dtype=torch.float32, device=torch.device("cpu"))
    assert f"{mine.data_ptr():x}-" in "".join(
        line
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "memfd:/allfold" in line
    )
    dist.all_reduce(mine.copy_(data(RANK, 100_000)))
    assert same(mine, sum(data(rank, 100_000) for rank in RANKS))


def test_bad_arguments_are_refused_and_leave_the_group_usable():
    freed = torch.ones(4)
    freed.untyped_storage().resize_(0)
    for call, error, words in [
        (
            lambda: dist.all_gather_into_tensor(torch.ones(5 * SIZE), torch.ones(4)),
            ValueError,
            "4 elements in the input, but 5",
        ),
        (
            lambda: dist.group.WORLD.allgather([[torch.ones(1)]], [torch.ones(1)]),
            ValueError,
            f"1 tensors, but must have {SIZE}",
        ),
        (
            lambda: dist.all_gather_into_tensor(torch.ones(SIZE), torch.ones(1).int()),
            TypeError,
            "int32",
        ),
        (lambda: dist.all_reduce(torch.ones(1).expand(3)), ValueError, "expanded"),
        (lambda: dist.all_reduce(freed), ValueError, "storage freed"),
        (
            lambda: dist.all_reduce(torch.ones(1).bool(), ReduceOp.AVG),
            TypeError,
            "AVG does not take",
        ),
        (lambda: dist.group.WORLD.broadcast(torch.ones(1), SIZE), ValueError, f"root is {SIZE}"),
        (lambda: dist.group.WORLD.send([torch.ones(1)], SIZE, 0), ValueError, f"peer is {SIZE}"),
    ]:
        with pytest.raises(error, match=words):
            call()
    dist.all_reduce(mine := torch.ones(1))
    assert mine.item() == SIZE


def test_no_mpi_is_loaded_and_ucx_only_across_nodes():
    maps = Path("/proc/self/maps").read_text()
    assert "libmpi" not in maps
    assert "mpi4py" not in sys.modules
    assert ("libucp" in maps) == ("ALLFOLD_PRETEND_NODES" in os.environ)


def test_sequence_numbers_agree_whatever_each_rank_passes():
    backend = dist.group.WORLD._get_backend(torch.device("cpu"))
    before = backend._get_sequence_number_for_group()
    dist.all_reduce(torch.ones(6)[::2] if RANK == 0 else torch.ones(3))
    dist.barrier(async_op=True).wait()
    assert backend._get_sequence_number_for_group() == before + 2


def test_a_split_group_has_its_own_ranks():
    halves = [list(RANKS[::2]), list(RANKS[1::2])]
    group = dist.group.WORLD.split_group(halves[RANK % 2], group_name=f"half {RANK % 2}")
    dist.all_reduce(total := torch.tensor([RANK]), group=group)
    assert total.item() == sum(halves[RANK % 2])
    group.shutdown()
