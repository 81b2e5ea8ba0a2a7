"""`allfold compress`, `decompress`, `inspect` and `reduce --abs` keep their bounds."""

import resource
import struct
import zlib
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal

GOLDEN = Path(__file__).parents[1] / "io" / "golden"
LEVITUS = "/usr/share/ferret-vis/data/levitus_climatology.cdf"


def walk(shape, dtype="f4", seed=1):
    steps = np.random.default_rng(seed).normal(0, 0.01, shape)
    return (20 + steps.cumsum().reshape(shape)).astype(dtype)


def worst_error(actual, expected):
    return np.abs(actual.astype("g") - expected).max(initial=0)


@pytest.fixture
def succeed(allfold):
    def run(*arguments, **options):
        done = allfold(*arguments, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


@pytest.fixture
def round_trip(succeed):
    """Gives the restored array, and what `inspect` prints."""

    def run(*arguments):
        succeed("compress", "-o", "a.afz", *arguments)
        succeed("decompress", "a.afz", "-o", "back.npy")
        lines = succeed("inspect", "a.afz").splitlines()
        return np.load("back.npy"), {line[:12].strip(): line[12:] for line in lines}

    return run


@pytest.mark.parametrize(
    "array",
    [walk((3, 301, 299), ">f8").T, walk((70,), "f2"), walk(()), walk((4, 0))],
    ids=["frames", "half", "scalar", "empty"],
)
@pytest.mark.parametrize("mode", [[], ["--compact"]], ids=["fast", "compact"])
def test_shape_order_and_bound_survive(round_trip, array, mode):
    np.save("a.npy", array)
    back, facts = round_trip("a.npy", "--abs", "0.05", "--threads", "2", *mode)
    assert facts["format"] == (".afz version 2, compact" if mode else ".afz version 1")
    assert (back.shape, back.dtype.name) == (array.shape, array.dtype.name)
    assert back.flags.c_contiguous == array.flags.c_contiguous
    assert worst_error(back, array) <= 0.05
    assert (facts["shape"], facts["bound"], facts["fill"]) == (str(array.shape), "0.05", "none")


@pytest.mark.parametrize("order", "CF")
def test_compact_predicts_from_the_shape_across_frames(round_trip, order):
    row = np.random.default_rng(1).random(1000, "f4")
    array = row + np.linspace(0, 1, 4200, dtype="f4")[:, None]
    np.save("a.npy", array if order == "C" else array.T)
    back, facts = round_trip("a.npy", "--abs", "1e-3", "--compact")
    assert np.abs((back if order == "C" else back.T) - array.astype("f8")).max() <= 1e-3
    assert facts["frames"] == "2, all intact"
    assert float(facts["ratio"]) > 10  # Each row alone is 9 bits of noise a value.


@pytest.mark.parametrize("order", "CF")
def test_reduce_reads_compact_files_beside_others(succeed, order):
    array = np.asarray(walk((7, 300, 200)), order=order)
    np.save("a.npy", array)
    np.save("b.npy", np.asfortranarray(array))
    succeed("compress", "a.npy", "-o", "a.afz", "--abs", 0, "--compact")
    succeed("reduce", "--op", "sum", "a.afz", "b.npy", "-o", "out.npy")
    assert_array_equal(np.load("out.npy"), 2 * array)


def with_shape(buffer, shape, version=1, mask=b""):
    """As Python's `allfold.compress` writes it."""
    record = struct.pack(f"<3s3B{len(shape)}Q", b"AFS", version, 0, len(shape), *shape) + mask
    return buffer + record + struct.pack("<I", zlib.crc32(record))


def test_the_command_reads_buffers_from_cpp_and_python(allfold, succeed):
    buffer = (GOLDEN / "version1.buffer").read_bytes()
    at = np.arange(4200)
    values = np.where(at % 1000 < 200, -999, at * at % 50000 / 4096)
    values[300] = 2.0**100
    mask = zlib.compress(np.packbits(values == -999).tobytes())
    shaped = with_shape(buffer, (60, 70))
    for content, shape in [
        (buffer, (4200,)),
        (shaped, (60, 70)),
        (with_shape(buffer, (70, 60), 2, mask), (70, 60)),
    ]:
        Path("a.afz").write_bytes(content)
        succeed("decompress", "a.afz", "-o", "back.npy")
        assert worst_error(np.load("back.npy"), values.reshape(shape)) <= 0.1
    succeed("reduce", "--op", "sum", "a.afz", "a.afz", "-o", "sum.npy")
    assert_array_equal(np.load("sum.npy").ravel() == -999, values == -999)
    assert "buffer version 1" in succeed("inspect", "a.afz")
    for content, words in [
        (shaped[:-1], "shape at the buffer's end is damaged"),
        (with_shape(buffer, (60, 71)), "shape at the buffer's end is damaged"),
        (with_shape(buffer, (60, 70), 3), "shape has format version 3"),
        (buffer[:-1], "the buffer is truncated"),
        (buffer[:99] + b"?" + buffer[100:], "checksum does not match"),
    ]:
        Path("a.afz").write_bytes(content)
        assert words in allfold("decompress", "a.afz", "-o", "out.npy").stderr
    assert not Path("out.npy").exists()


def test_a_relative_bound_ignores_tiles_without_data(round_trip):
    array = np.full(2**18 + 4, -1e34, "f4")
    array[-4:] = [100, np.nan, np.inf, 104]
    np.save("a.npy", array)
    back, facts = round_trip("a.npy", "--rel", "0.125", "--fill", "-1e34")
    assert 0.4999 < float(facts["bound"]) <= 0.5
    assert facts["fill"] == "-1e+34"
    assert_array_equal(back[:-4], array[:-4])
    assert_array_equal(back[-3:-1], array[-3:-1])


@pytest.mark.skipif(not Path(LEVITUS).exists(), reason="needs Debian's ferret-datasets")
def test_a_real_ocean_keeps_its_land(round_trip):
    back, facts = round_trip(LEVITUS, "--var", "TEMP", "--abs", "0.01", "--fill", "nan")
    with netCDF4.Dataset(LEVITUS) as file:
        expected = file["TEMP"][:]
    assert_array_equal(np.isnan(back), expected.mask)
    assert worst_error(back[~expected.mask], expected.compressed()) <= 0.01
    assert float(facts["ratio"]) > 5


@pytest.mark.parametrize(("op", "fill"), [("sum", 1), ("mean", 0), ("mean", 1), ("min", 1)])
def test_reduce_keeps_its_bound_and_skips_missing_cells(succeed, op, fill):
    stack = np.ma.masked_array([walk((5000,), "f8", seed) for seed in range(5)])
    if fill:
        stack[np.random.default_rng(1).random(stack.shape) < 0.5] = np.ma.masked
    names = [f"{number}.npy" for number in range(len(stack))]
    for name, array in zip(names, stack.filled(-999), strict=True):
        np.save(name, array)
    arguments = ["--abs", "0.01", "-o", "out.npy", *["--fill", "-999"] * fill]
    succeed("reduce", "--op", op, *names, *arguments, ranks=2)
    assert worst_error(np.load("out.npy"), getattr(stack, op)(axis=0).filled(-999)) <= 0.01


def test_reduce_reads_compressed_files_with_their_fill_value(succeed):
    np.save("a.npy", np.array([1.5, -9, -9], "f4"))
    np.save("b.npy", np.array([1, 2, -8], "f4"))
    for name, fill in (("a", -9), ("b", -8)):
        succeed("compress", f"{name}.npy", "-o", f"{name}.afz", "--abs", 0, "--fill", fill)
    succeed("reduce", "--op", "sum", "a.afz", "b.afz", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [2.5, 2, -9]


def test_values_near_the_fill_value_do_not_become_it(round_trip):
    array = np.float32([0, 0.001, -0.05, 5, 9] * 100)
    np.save("a.npy", array)
    back, _ = round_trip("a.npy", "--abs", "0.1", "--fill", 0)
    assert_array_equal(back == 0, array == 0)
    assert worst_error(back, array) <= 0.1


def test_a_relative_bound_leaves_unnamed_fill_values_out_across_tiles(round_trip):
    array = np.concatenate([np.full(2**18, -1e34), np.linspace(0, 30, 2**18), [9999] * 9])
    np.save("a.npy", array.astype("f4"))
    back, facts = round_trip("a.npy", "--rel", "1e-4")
    assert 0.002999 < float(facts["bound"]) <= 0.003
    assert facts["fill"] == "none"
    assert worst_error(back, array.astype("f4")) <= 0.003


def test_ranks_must_agree_on_the_bound(allfold, launcher):
    np.save("a.npy", np.zeros(3))
    plain = ["reduce", "--op", "sum", "a.npy", "a.npy", "-o", "out.npy"]
    done = allfold(*plain, "--abs", 1, ":", "-n", 1, launcher.allfold, *plain, ranks=1)
    assert done.returncode != 0
    assert "--abs is 1 on some ranks, but not on rank 1" in done.stderr


def test_bad_input_is_named_and_nothing_is_written(allfold, succeed):
    np.save("a.npy", walk((2**18 + 1,)))
    np.save("int.npy", np.arange(3))
    succeed("compress", "a.npy", "-o", "a.afz", "--abs", "1e-4")
    whole = Path("a.afz").read_bytes()
    Path("cut.afz").write_bytes(whole[:-1])
    Path("altered.afz").write_bytes(whole[:-1] + b"?")
    Path("newer.afz").write_bytes(whole[:8] + b"\3" + whole[9:])
    Path("out").write_text("precious")
    before = set(Path().iterdir())
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))}
    for arguments, words, *options in [
        ("compress a.npy -o out --abs -1", "--abs is '-1', but must be a finite number"),
        ("compress a.npy -o out --rel nan", "--rel is 'nan'"),
        ("compress a.npy -o out", "[--abs,--rel]"),
        ("compress a.npy -o out --abs 1 --rel 1", "[--abs,--rel]"),
        ("compress a.npy -o out --abs a=1", "NAME= needs a netCDF input"),
        ("compress int.npy -o out --abs 1", "int.npy holds int64"),
        ("compress a.npy -o a.npy --abs 1", "also an input"),
        ("compress a.npy -o out --abs 0", "out: cannot write the file", small),
        ("compress a.npy -o small.nc --abs 1", "small.nc: this would hold .afz data"),
        ("compress a.npy -o small.NPY --abs 1", "name it *.afz"),
        ("decompress a.afz -o back.npz", "name it *.npy"),
        ("decompress a.afz -o back.NC", "netCDF is written only from netCDF"),
        ("decompress a.npy -o out", "a.npy: this is not a .afz file"),
        ("decompress cut.afz -o out", "cut.afz: the file is truncated"),
        ("decompress altered.afz -o out", "frame 2 of 2 does not match its checksum"),
        ("inspect altered.afz", "altered.afz: the file is damaged"),
        ("inspect newer.afz", "has .afz version 3, but this Allfold reads up to 2"),
        ("reduce --op prod a.npy -o out --abs 1", "--abs needs --op sum, mean, min or max"),
        ("reduce --op sum int.npy -o out --abs 1", "this fold is in int64"),
    ]:
        done = allfold(*arguments.split(), **dict(*options))
        assert done.returncode in (1, 2)
        assert words in done.stderr
    assert set(Path().iterdir()) == before
    assert Path("out").read_text() == "precious"
