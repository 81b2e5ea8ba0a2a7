"""`allfold reduce` gives what NumPy gives."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

NUMPY = {
    "sum": np.sum,
    "prod": np.prod,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
    "logical_and": np.all,
    "logical_or": np.any,
    "logical_xor": lambda stack, axis: np.logical_xor.reduce(stack != 0, axis),
    "bit_and": np.bitwise_and.reduce,
    "bit_or": np.bitwise_or.reduce,
    "bit_xor": np.bitwise_xor.reduce,
}
DTYPES = {
    "sum": ["i1", "u2", "?", ">c8"],
    "prod": ["f4", "c16"],
    "mean": ["i2", "?", "f2", ">g", "G"],
    "min": ["u8", "?"],
    "max": ["f2", ">i8"],
    "logical_and": ["f8"],
    "logical_or": ["c8"],
    "logical_xor": ["i4"],
    "bit_and": ["u4"],
    "bit_or": ["u1"],
    "bit_xor": ["?"],
}


def random_stack(dtype, shape, low=-3, high=4):
    """Small whole numbers, so that ties are common and arithmetic is exact."""
    real, imaginary = np.random.default_rng(1).integers(low, high, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_same(actual, expected):
    assert_array_equal(actual, expected, strict=True)


@pytest.fixture
def reduce(allfold):
    def run(op, arrays, *arguments, **options):
        names = [f"{number}.npy" for number in range(len(arrays))]
        for name, array in zip(names, arrays, strict=True):
            np.save(name, array)
        done = allfold("reduce", "--op", op, *names, "-o", "out.npy", *arguments, **options)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
        return np.load("out.npy")

    return run


@pytest.mark.parametrize(
    ("op", "dtype"), [(op, dtype) for op, dtypes in DTYPES.items() for dtype in dtypes]
)
def test_values_and_result_types_match_numpy(reduce, op, dtype):
    stack = random_stack(dtype, (4, 7, 11))
    assert_same(reduce(op, stack), NUMPY[op](stack, axis=0))


@pytest.mark.parametrize(("ranks", "files"), [(1, 3), (2, 5), (3, 7), (4, 4), (5, 2)])
def test_maxloc_gives_the_first_winner_at_any_rank_count(reduce, ranks, files):
    stack = random_stack("f4", (files, 50, 9))
    stack[:, 0] = -np.inf
    stack[1:, 1] = np.nan
    assert_same(reduce("maxloc", stack, "--index-out", "at.npy", ranks=ranks), stack.max(axis=0))
    assert_same(np.load("at.npy"), stack.argmax(axis=0))


@pytest.mark.parametrize(("dtype", "fill", "ranks"), [("f4", "-1e34", 3), ("f2", "nan", None)])
def test_mean_skips_the_fill_value(reduce, dtype, fill, ranks):
    masked = np.ma.masked_less(random_stack(dtype, (4, 500)), 0)
    expected = masked.astype("f8").mean(axis=0).filled(float(fill)).astype(dtype)
    assert masked.mask.all(axis=0).any()
    assert_same(reduce("mean", masked.filled(float(fill)), "--fill", fill, ranks=ranks), expected)


def test_minloc_never_picks_a_missing_cell(reduce):
    stack = np.array([[-9, -9, 5, 127], [127, -9, -9, 3], [-9, -9, 5, 3]], "i1")
    values = reduce("minloc", stack, "--fill", "-9", "--index-out", "at.npy", ranks=2)
    assert values.tolist() == [127, -9, 5, 3]
    assert np.load("at.npy").tolist() == [1, -1, 0, 1]


def test_a_logical_result_can_hold_the_fill_value(reduce):
    stack = np.array([[-9, -9, 0], [5, -9, 2]], "i2")
    assert_same(reduce("logical_and", stack, "--fill", "-9"), np.array([1, -9, 0], "i2"))


@pytest.mark.parametrize("dtype", ["f2", "f4", "g", "c16"])
def test_a_result_that_equals_the_fill_value_moves_beside_it(reduce, dtype):
    result = reduce("mean", np.array([[-10, -9], [-8, -9]], dtype), "--fill", "-9")
    fill = result.real.dtype.type(-9)
    assert result.real.tolist() == [np.nextafter(fill, -fill), fill]


def test_an_integer_that_equals_the_fill_value_needs_another(reduce, allfold):
    stack = np.array([[1, 0], [-1, 0]], "i2")
    assert reduce("sum", stack, "--fill", 0, "--fill-out", -99999).tolist() == [0, -99999]
    done = allfold("reduce", "--op", "sum", "--fill", 0, "0.npy", "1.npy", "-o", "new.npy")
    assert "new.npy: a cell of the result is 0, which would mark it as missing" in done.stderr
    assert (done.returncode, Path("new.npy").exists()) == (1, False)


def test_float32_sums_accumulate_in_float64(reduce):
    assert_same(reduce("sum", np.array([[1e8], [1], [-1e8]], "f4")), np.array([1], "f4"))


@pytest.mark.parametrize("shape", [(), (3, 0)])
def test_scalars_and_empty_arrays_keep_their_shape(reduce, shape):
    stack = random_stack("f8", (3, *shape))
    assert_same(reduce("sum", stack, ranks=2), stack.sum(axis=0))


@pytest.mark.parametrize("orders", ["CFFC", "FCCC", "FFFF"])
def test_axis_and_byte_orders_mix_across_many_tiles(reduce, orders):
    stack = random_stack("i4", (4, 701, 3, 301), -(2**31), 2**31)
    dtypes = ["<i4", ">i4", "<i4", ">i4"]
    arrays = [np.array(a, t, order=o) for a, t, o in zip(stack, dtypes, orders, strict=True)]
    assert_same(reduce("sum", arrays, ranks=2), stack.sum(axis=0))


@pytest.mark.parametrize(
    ("op", "axis", "orders", "ranks"),
    [
        ("mean", 0, "CCC", None),
        ("sum", -1, "FCF", 2),
        ("max", 1, "CFC", None),
        ("min", 0, "FFF", 4),
    ],
)
def test_over_folds_files_of_different_lengths(reduce, op, axis, orders, ranks):
    whole = random_stack("f4", (90, 70, 110), -1000, 1000)
    parts = np.split(whole, [60, 60], axis)
    arrays = [np.array(part, order=order) for part, order in zip(parts, orders, strict=True)]
    expected = NUMPY[op](whole.astype("f8"), axis=axis).astype("f4")
    assert_same(reduce(op, arrays, f"--over={axis}", ranks=ranks), expected)


def test_over_gives_the_position_among_all_steps(reduce):
    whole = random_stack("i2", (5, 40), -9, 9)
    parts = np.split(whole, [7, 30], 1)
    values = reduce("minloc", parts, "--over", 1, "--index-out", "at.npy", ranks=2)
    assert_same(values, whole.min(axis=1))
    assert_same(np.load("at.npy"), whole.argmin(axis=1))


@pytest.mark.parametrize(("op", "ranks"), [("var", None), ("std", 3), ("var", 8)])
def test_a_spread_survives_a_large_mean_and_missing_cells(reduce, op, ranks):
    masked = np.ma.masked_less(random_stack("f8", (7, 300)), 1)
    masked[:, 0] = 0.1
    masked[:, 1] = np.ma.masked
    result = reduce(op, (masked + 1e9).filled(np.nan), "--fill", "nan", ranks=ranks)
    np.testing.assert_allclose(result, getattr(masked, op)(axis=0).filled(np.nan), atol=1e-6)
    assert result[0] == 0


@pytest.mark.parametrize("dtype", ["i2", "f2", "f4"])
def test_a_spread_has_numpys_type(reduce, dtype):
    stack = random_stack(dtype, (2, 50))
    assert_same(reduce("std", stack), stack.std(axis=0))


@pytest.mark.parametrize(("op", "ranks"), [("mean", None), ("max", 2)])
def test_float32_beside_float64_gives_float64(reduce, op, ranks):
    arrays = [np.array([0.1, -1e34, -1e34], "f4"), np.array([0.3, 0.7, -1e34], "f8")]
    first = NUMPY[op]([float(arrays[0][0]), 0.3])
    assert reduce(op, arrays, "--fill", "-1e34", ranks=ranks).tolist() == [first, 0.7, -1e34]


def test_a_compressed_file_folds_with_one_of_the_other_order(allfold):
    field = random_stack("f4", (1700, 1500))
    np.save("c.npy", field)
    np.save("f.npy", np.asfortranarray(field[::-1]))
    assert allfold("compress", "c.npy", "--abs", 0, "-o", "c.afz").returncode == 0
    assert allfold("reduce", "--op", "sum", "f.npy", "c.afz", "-o", "out.npy").returncode == 0
    assert_same(np.load("out.npy"), field + field[::-1])


def test_no_mpi_is_started_without_a_launcher(launcher, tmp_path):
    np.save(tmp_path / "a.npy", np.arange(3))
    broken_mpi = ["env", "OMPI_MCA_pml=absent", "UCX_TLS=absent", "FI_PROVIDER=absent"]
    arguments = ["reduce", "--op", "sum", "a.npy", "a.npy", "-o", "out.npy"]
    done = launcher.run(*broken_mpi, launcher.allfold, *arguments, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert np.load(tmp_path / "out.npy").tolist() == [0, 2, 4]


def test_reads_all_npy_versions_and_raw_binary(allfold):
    stack = random_stack(">i2", (4, 33))
    for version in (1, 2, 3):
        np.lib.format.open_memmap(f"v{version}", "w+", ">i2", (33,), version=(version, 0))[:] = (
            stack[version]
        )
    stack[0].tofile("raw")
    done = allfold("reduce", "--op", "sum", "--dtype", ">i2", "raw", "v1", "v2", "v3", "-o", "out")
    assert done.returncode == 0, done.stderr
    assert_same(np.load("out"), stack.sum(axis=0))


def test_more_files_than_may_be_open_or_passed_to_a_launcher(launcher, tmp_path):
    stack = random_stack("i4", (1200, 5))
    for number, array in enumerate(stack):
        np.save(tmp_path / f"day{number}.npy", array)
    script = 'ulimit -n 200; exec "$0" reduce --op sum day*.npy -o out.npy'
    done = launcher.run("sh", "-c", script, launcher.allfold, ranks=2, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_same(np.load(tmp_path / "out.npy"), stack.sum(axis=0))


def test_memory_does_not_grow_with_the_array(launcher, tmp_path):
    def peak_kib(cells):
        np.lib.format.open_memmap(tmp_path / "in.npy", "w+", "f8", (cells,))
        arguments = ["reduce", "--op", "max", "in.npy", "-o", "out.npy"]
        _, status, usage = os.wait4(
            launcher.start(launcher.allfold, *arguments, cwd=tmp_path).pid, 0
        )
        assert status == 0
        return usage.ru_maxrss

    assert peak_kib(2**24) - peak_kib(2**19) < 32 * 1024
    (tmp_path / "out.npy").unlink()
