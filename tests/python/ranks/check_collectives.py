"""Runs on every rank. Each can work out all ranks' data, and so the right result."""

import threading

import ml_dtypes
import numpy as np
import pytest
from mpi4py import MPI

import allfold

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
LAST = SIZE - 1
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]


def everyones(*shape, dtype=np.float32):
    return np.random.default_rng(1).integers(0, 5, (SIZE, *shape)).astype(dtype)


@pytest.mark.parametrize("dtype", [*INTEGERS, *FLOATS, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(), (0,), (3, 5000)])
def test_allreduce_sums_every_type(dtype, shape):
    data = everyones(*shape, dtype=dtype)
    mine = np.array(data[RANK])
    allfold.allreduce(mine)
    assert np.array_equal(mine, data.sum(0))


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.bfloat16, np.complex128])
@pytest.mark.parametrize("shape", [(), (0,), (3, 50_001)])
def test_an_array_from_empty_is_an_ordinary_one_that_outlives_its_name(dtype, shape):
    data = everyones(*shape, dtype=dtype)
    mine = allfold.empty(shape, dtype)[...]
    mine[...] = data[RANK]
    allfold.allreduce(mine)
    assert mine.dtype == dtype
    assert np.array_equal(mine, data.sum(0))


def test_empty_refuses_what_numpy_or_shared_memory_cannot_hold():
    for shape, dtype, error in [
        (-1, "f4", ValueError),
        (3, object, TypeError),
        (2**58, "u1", MemoryError),
    ]:
        with pytest.raises(error):
            allfold.empty(shape, dtype)


@pytest.mark.parametrize(
    "op",
    ["prod", "min", "max", *(f"{a}_{b}" for a in ("logical", "bit") for b in ("and", "or", "xor"))],
)
def test_each_op_is_numpys(op):
    data = everyones(100, dtype=bool if op.startswith("logical") else np.int32)
    names = {"prod": "multiply", "min": "minimum", "max": "maximum"}
    function = getattr(np, names.get(op, op.replace("bit_", "bitwise_")))
    data.flags.writeable = False
    out = np.zeros_like(data[0])
    allfold.allreduce(data[RANK], WORLD, op=op, out=out)
    assert np.array_equal(out, function.reduce(data))


def test_avg_is_the_mean():
    data = everyones(1000)
    mine = data[RANK].copy()
    allfold.allreduce(mine, op="avg")
    assert np.array_equal(mine, data.sum(0) / np.float32(SIZE))


@pytest.mark.parametrize(("dtype", "index"), [(np.float32, np.int64), (np.int16, np.int32)])
@pytest.mark.parametrize("op", ["minloc", "maxloc"])
def test_minloc_and_maxloc_give_the_first_winner(op, dtype, index):
    data = everyones(300, dtype=dtype)
    values, indices = data[RANK].copy(), np.full(300, RANK, index)
    allfold.allreduce((values, indices), op=op)
    assert np.array_equal(values, getattr(data, op[:3])(0))
    assert np.array_equal(indices, getattr(data, "arg" + op[:3])(0))


def test_alltoall_transposes():
    data = everyones(SIZE, 700)
    mine = data[RANK].copy()
    allfold.alltoall(mine)
    assert np.array_equal(mine, data[:, RANK])
    allfold.alltoall(data[RANK] + 0.1, out=mine, error_bound=0.25)
    assert np.abs(mine - data[:, RANK] - 0.1).max() <= 0.25
    out = np.empty(SIZE * RANK, int)
    sent = np.full(sum(range(SIZE)), RANK)
    allfold.alltoall(sent, out=out, counts=range(SIZE), out_counts=[RANK] * SIZE)
    assert np.array_equal(out, np.repeat(range(SIZE), RANK))


def test_requests_keep_their_arrays_and_advance_while_a_rank_receives():
    allfold.barrier()
    data = everyones(2, 300_000)
    out = np.zeros((300_000, 2), np.float32).T
    requests = [
        allfold.nonblocking.allreduce(data[RANK].copy(), out=out),
        allfold.nonblocking.barrier(),
    ]
    if RANK != 0:
        WORLD.recv(source=0)
    for request in requests:
        request.wait()
    for peer in range(1, SIZE if RANK == 0 else 0):
        WORLD.send(None, peer)
    assert np.array_equal(out, data.sum(0))


def test_a_persistent_request_reads_its_arrays_at_each_start():
    values, indices = np.zeros(5), np.zeros(5, np.int64)
    request = allfold.persistent.allreduce((values, indices), op="maxloc")
    for turn in range(3):
        values[:], indices[:] = turn + RANK, RANK
        request.start()
        while not request.test():
            pass
        assert (values[4], indices[4]) == (turn + LAST, LAST)
    with pytest.raises(ValueError, match="must be contiguous"):
        allfold.persistent.allreduce(values[::2])


@pytest.mark.parametrize(
    "mine", [np.ones(4, np.float32), np.ones(3, np.int32)], ids=["type", "length"]
)
def test_ranks_that_disagree_all_get_an_error(mine):
    comm = WORLD.Dup()
    with pytest.raises((RuntimeError, ValueError), match=r"differs|expects|gave up"):
        allfold.allreduce(mine if RANK == LAST else np.ones(4, np.int32), comm)
    comm.Free()


def test_a_strided_array_gets_its_result_and_keeps_its_gaps():
    data = everyones(6, 4)
    mine = data[RANK].copy(order="F" if RANK else "C")
    allfold.allreduce(mine[:, ::2])
    assert np.array_equal(mine[:, ::2], data.sum(0)[:, ::2])
    assert np.array_equal(mine[:, 1::2], data[RANK][:, 1::2])


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_compressed_sum_is_lossy_but_within_its_bound(dtype):
    data = np.random.default_rng(2).normal(size=(SIZE, 9000)).astype(dtype)
    data[0, 5] = -64
    mine, exact = data[RANK].copy(), data.astype(float).sum(0)
    exact[5] = -64
    allfold.allreduce(mine, error_bound=0.5, fill=-64, threads=2)
    assert mine[5] == -64
    assert 0.1 < np.abs(mine.astype(float) - exact).max() <= 0.5 + 2**-6


def test_a_reproducible_sum_loses_no_small_term():
    mine = np.roll(np.array([2.0**30, 1, -(2.0**30)] + [0] * (SIZE - 3), np.float32), RANK)
    allfold.allreduce(mine, reproducible=True)
    assert np.all(mine == 1)


def test_reduce_and_the_scans():
    data = everyones(7)
    reduced, scanned, before = (data[RANK].copy() for _ in range(3))
    allfold.reduce(reduced, root=LAST)
    allfold.scan(scanned, out=scanned)
    allfold.exscan(data[RANK], out=before)
    assert np.array_equal(reduced, data.sum(0) if RANK == LAST else data[RANK])
    assert np.array_equal(scanned, data[: RANK + 1].sum(0))
    assert np.array_equal(before, data[: max(RANK, 1)].sum(0))


@pytest.mark.parametrize("counts", [None, list(range(0, 2 * SIZE, 2))])
def test_blocks_go_to_their_ranks(counts):
    edges = np.cumsum([0, *(counts or [3] * SIZE)])
    data, block = everyones(edges[-1]), slice(edges[RANK], edges[RANK + 1])
    whole, part = data[0], np.zeros_like(data[0][block])
    allfold.reduce_scatter(data[RANK], out=part, counts=counts)
    assert np.array_equal(part, data.sum(0)[block])
    allfold.scatter(whole if RANK == LAST else None, out=part, root=LAST, counts=counts)
    assert np.array_equal(part, whole[block])
    gathered, everywhere = np.zeros_like(whole) if RANK == LAST else None, np.zeros_like(whole)
    allfold.gather(part, out=gathered, root=LAST, counts=counts)
    allfold.allgather(part, out=everywhere[::-1], counts=counts)
    assert RANK != LAST or np.array_equal(gathered, whole)
    assert np.array_equal(everywhere[::-1], whole)


def test_bcast_only_reads_at_its_root():
    data = b"allfold" if RANK == LAST else bytearray(7)
    allfold.bcast(data, root=LAST)
    assert data == b"allfold"


def test_a_split_communicator_works_until_it_is_freed():
    half, mine = WORLD.Split(RANK % 2), np.array([RANK])
    allfold.allreduce(mine, half)
    assert mine[0] == sum(range(RANK % 2, SIZE, 2))
    half.Free()
    with pytest.raises(ValueError, match="has been freed"):
        allfold.allreduce(mine, half)


def test_other_threads_run_during_a_call_but_cannot_share_its_communicator():
    comm, mine = WORLD.Dup(), np.ones(1)
    if RANK == 0:
        # The other ranks join only once this thread has seen the call in progress.
        waiter = threading.Thread(target=retry_until_it_is_my_turn, args=(mine, comm))
        waiter.start()
        while "another thread" not in refusal_of_a_bad_call(comm):
            pass
    WORLD.Barrier()
    waiter.join() if RANK == 0 else allfold.allreduce(mine, comm)
    assert mine[0] == SIZE
    comm.Free()


def retry_until_it_is_my_turn(data, comm):
    while True:
        try:
            return allfold.allreduce(data, comm)
        except RuntimeError as error:
            if "another thread" not in str(error):
                raise


def refusal_of_a_bad_call(comm):
    with pytest.raises((RuntimeError, ValueError)) as caught:
        allfold.bcast(np.ones(1), comm, root=-1)
    return str(caught.value)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda a: allfold.allreduce(a, MPI.COMM_NULL), ValueError, "COMM_NULL"),
        (lambda a: allfold.allreduce(a, "sum"), TypeError, "mpi4py communicator, not str"),
        (lambda a: allfold.allreduce(a, op="mean"), ValueError, "op is 'mean'"),
        (lambda a: allfold.allreduce(a, op="bit_or"), ValueError, "float64"),
        (lambda a: allfold.allreduce(a, bound=1), TypeError, "'bound' is not"),
        (lambda a: allfold.allreduce(a, error_bound="1"), TypeError, "must be a number"),
        (lambda a: allfold.allreduce(a, error_bound=-1), ValueError, "error_bound"),
        (lambda a: allfold.allreduce(np.broadcast_to(a, (2, 6))), ValueError, "read-only"),
        (lambda a: allfold.allreduce(np.ones(7), out=a), ValueError, "6 items, but must have 7"),
        (lambda a: allfold.allreduce(np.ones(6, int), out=a), TypeError, "int64, but out is"),
        (lambda a: allfold.allreduce(a[1:], out=a[:-1]), ValueError, "overlap"),
        (lambda a: allfold.reduce(a, root=SIZE), ValueError, "root is"),
        (lambda a: allfold.allgather(np.ones(6), out=a), ValueError, "out has 6 items"),
        (lambda a: allfold.allgather(np.ones(6), out=a, counts=[6]), ValueError, "counts has 1"),
        (lambda a: allfold.gather(a, MPI.COMM_SELF), TypeError, "out must be"),
        (lambda a: allfold.scatter(np.ones(5), MPI.COMM_SELF, out=a), ValueError, "data has 5"),
        (lambda a: allfold.reduce_scatter(np.ones(6), out=a), ValueError, "data has 6 items"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(call, error, message):
    array = np.arange(6.0)
    with pytest.raises(error, match=message):
        call(array)
    assert np.array_equal(array, np.arange(6.0))
