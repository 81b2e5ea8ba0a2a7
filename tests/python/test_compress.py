"""`allfold.compress` and `allfold.decompress`."""

import ctypes
import struct
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
import xarray

import allfold

BOUND = 0.05


class Foreign:
    """A tensor of some other library, of which only DLPack is known."""

    def __init__(self, tensor):
        self.__dlpack_device__ = tensor.__dlpack_device__
        self.tensor = tensor

    def __dlpack__(self, **options):
        return self.tensor.__dlpack__(**options)


def field(*shape, dtype=np.float32):
    return np.random.default_rng(1).normal(size=shape).astype(dtype)


def read_only(array):
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1)


def member(array):
    records = np.zeros(array.shape, [("tag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,), (5, 7, 300)])
def test_shape_and_type_come_back_within_the_bound(dtype, shape):
    array = field(*shape, dtype=dtype)
    back = allfold.decompress(allfold.compress(array, error_bound=BOUND))
    assert (type(back), back.shape, back.dtype) == (np.ndarray, shape, dtype)
    assert np.all(np.abs(back.astype(float) - array.astype(float)) <= BOUND)


@pytest.mark.parametrize(
    "view",
    [
        np.transpose,
        np.asfortranarray,
        read_only,
        unaligned,
        member,
        lambda array: array[::-2, 1::3],
        lambda array: array.astype(">f4"),
        lambda array: np.broadcast_to(array[0], (3, 40)),
        lambda array: array[0, 0],
        memoryview,
    ],
)
def test_any_layout_gives_the_bytes_of_a_plain_array(view):
    given = view(field(30, 40))
    plain = np.array(given, np.float32, order="C")
    assert allfold.compress(given, error_bound=BOUND) == allfold.compress(plain, error_bound=BOUND)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_tensor_comes_back_as_one(dtype):
    tensor = torch.from_numpy(field(30, 40)).to(dtype).requires_grad_().T
    back = allfold.decompress(allfold.compress(tensor, error_bound=0))
    assert back.dtype == dtype
    assert torch.equal(back, tensor)


def test_a_lazily_negated_tensor_keeps_its_sign():
    tensor = torch.tensor([1 + 2j]).conj().imag
    assert allfold.decompress(allfold.compress(tensor, error_bound=0)).item() == -2


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("wrap", [Foreign, lambda tensor: tensor])
def test_strided_dlpack_tensors_are_read_and_written(dtype, wrap):
    tensor = torch.from_numpy(field(30, 40)).to(dtype).T
    target = torch.full((40, 60), 7, dtype=dtype)
    allfold.decompress(allfold.compress(wrap(tensor), error_bound=0), out=wrap(target[:, ::2]))
    assert torch.equal(target[:, ::2], tensor)
    assert torch.all(target[:, 1::2] == 7)


def test_autograd_notices_a_tensor_that_was_overwritten():
    weight, saved = torch.ones(4, requires_grad=True), torch.ones(4)
    loss = (weight * saved).sum()
    allfold.decompress(allfold.compress(field(4), error_bound=0), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_relative_bound_leaves_the_fill_value_out():
    array = field(9000)
    bound = 0.01 * np.ptp(array)
    array[::7] = -999
    packed = allfold.compress(array, relative_bound=0.01, fill=-999, threads=2)
    back = allfold.decompress(bytearray(packed), threads=2)
    assert len(packed) < array.nbytes / 2
    assert np.all(back[::7] == -999)
    assert bound / 2 < np.abs(back - array).max() <= bound


@pytest.mark.parametrize("fill", [-1e34, -9999, 9.97e36, 1e20])
def test_a_relative_bound_leaves_an_unnamed_fill_value_out(fill):
    array = field(9000)
    bound = 0.01 * np.ptp(array)
    array[::7] = fill
    back = allfold.decompress(allfold.compress(array, relative_bound=0.01))
    assert bound / 2 < np.abs(back - array).max() <= bound


def test_the_shape_follows_the_buffer_of_cpp_as_documented():
    array = field(2, 3)
    packed = allfold.compress(array, error_bound=0)
    record = b"AFS\1\0\2" + struct.pack("<2Q", 2, 3)
    record += struct.pack("<I", zlib.crc32(record))
    assert packed[int.from_bytes(packed[12:18], "little") :] == record
    assert np.array_equal(allfold.decompress(packed.removesuffix(record)), array.ravel())
    golden = (Path(__file__).parents[1] / "io/golden/version1.buffer").read_bytes()
    assert allfold.decompress(golden).shape == (int.from_bytes(golden[6:12], "little"),)


def test_compact_uses_the_shape():
    array = field(100, 200).cumsum(axis=0) / 10
    fast = allfold.compress(array, error_bound=BOUND)
    flat = allfold.compress(array.ravel(), error_bound=BOUND, compact=True)
    packed = allfold.compress(array, error_bound=BOUND, compact=True)
    assert len(packed) < min(len(flat), len(fast))
    assert np.abs(allfold.decompress(packed) - array).max() <= BOUND


@pytest.mark.parametrize("compact", [False, True])
@pytest.mark.parametrize("fill_value", [None, -9.9, np.nan])
@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8"])
def test_a_masked_array_keeps_its_mask(dtype, fill_value, compact):
    array = np.ma.masked_less(field(9, 7, dtype=dtype), 0).T
    array.fill_value = fill_value
    array.data[array.mask] = -6e4  # Hidden values do not widen the range.
    array[0, 0] = -9.9  # This is not masked, though it may be the fill value.
    packed = allfold.compress(array, relative_bound=1e-3, compact=compact)
    out = np.ma.masked_all(array.shape, dtype)
    for restored in (allfold.decompress(packed), allfold.decompress(packed, out=out)):
        assert np.array_equal(restored.mask, array.mask)
        assert np.abs(restored - array).max() <= 1e-3 * (array.max() - array.min())
    if fill_value is not None:
        np.testing.assert_equal(allfold.decompress(packed).fill_value, array.fill_value)
    with pytest.raises(TypeError, match="MaskedArray"):
        allfold.decompress(packed, out=np.empty(array.shape, dtype))


@pytest.mark.parametrize("shape", [(), (0, 3), (8,)])
def test_a_mask_may_hide_everything(shape):
    restored = allfold.decompress(allfold.compress(np.ma.masked_all(shape), relative_bound=0.1))
    assert (restored.shape, restored.count()) == (shape, 0)


def test_a_data_array_names_its_own_fill_value():
    array = xarray.DataArray(field(4, 5), attrs={"_FillValue": np.float32(-9.87)})
    array[1] = -9.87
    restored = allfold.decompress(allfold.compress(array.T, error_bound=BOUND))
    assert np.abs(restored - array.values.T).max() <= BOUND
    assert np.all(restored[:, 1] == np.float32(-9.87))


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "io/golden").glob("*.afz")), ids=lambda p: p.name
)
def test_the_commands_files_are_read(path):
    data = path.read_bytes()
    array = allfold.decompress(data)
    assert array.shape == struct.unpack_from(f"<{data[12]}Q", data, 40)
    assert array.flags["F" if data[11] & 1 else "C"]
    out = np.empty(array.size, array.dtype)
    np.testing.assert_array_equal(allfold.decompress(data, out=out), array.ravel())
    for damaged in (data[:-1], data[:20], data[:-1] + bytes([data[-1] ^ 1])):
        with pytest.raises(ValueError, match=r"damaged|truncated"):
            allfold.decompress(damaged)


@pytest.mark.parametrize("array", [field(4, 5), np.ma.masked_less(field(4, 5), 0)])
def test_damage_is_found_in_any_byte(array):
    packed = allfold.compress(array, error_bound=BOUND)
    altered = [packed[:i] + bytes([packed[i] ^ 4]) + packed[i + 1 :] for i in range(len(packed))]
    for damaged in [*altered, b"", packed[:60], packed[:-1], packed + b"\0"]:
        with pytest.raises(ValueError, match=r"damaged|truncated|version|not a buffer"):
            allfold.decompress(damaged)


@pytest.mark.parametrize(
    ("array", "options", "error", "message"),
    [
        (field(3), {}, ValueError, "exactly one of"),
        (field(3), {"error_bound": -1}, ValueError, "error_bound"),
        (field(3), {"error_bound": 1, "threads": 0}, ValueError, "threads"),
        (np.arange(3), {"error_bound": 1}, TypeError, "must be float16"),
        (np.array([None]), {"error_bound": 1}, TypeError, "the type object"),
        (np.ones(3, np.longdouble), {"error_bound": 1}, TypeError, "does not take"),
        (np.ma.arange(3), {"error_bound": 1}, TypeError, "not int64"),
        ([1.0], {"error_bound": 1}, TypeError, "not list"),
        (None, {"error_bound": 1}, TypeError, "not NoneType"),
        (torch.eye(2).to_sparse(), {"error_bound": 1}, TypeError, "dense"),
        (torch.ones(2, device="meta"), {"error_bound": 1}, ValueError, "meta"),
        (torch.ones(2).to(torch.float8_e5m2), {"error_bound": 1}, TypeError, "8 bits"),
    ],
)
def test_bad_input_is_named(array, options, error, message):
    with pytest.raises(error, match=message):
        allfold.compress(array, **options)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (read_only(np.zeros((2, 3), np.float32)), ValueError, "read-only"),
        (Foreign(read_only(np.zeros((2, 3), np.float32))), ValueError, "read-only"),
        (torch.zeros(3).expand(2, 3), ValueError, "broadcast"),
        (np.zeros((3, 2), np.float32), ValueError, "shape"),
        (np.zeros(5, np.float32), ValueError, "holds 6 values"),
        (np.zeros((2, 3)), TypeError, "float64"),
    ],
)
def test_a_bad_output_is_refused_and_untouched(out, error, message):
    with pytest.raises(error, match=message):
        allfold.decompress(allfold.compress(field(2, 3), error_bound=0), out=out)
    assert not getattr(out, "tensor", out).any()


@pytest.mark.parametrize(
    ("device", "error", "message"), [(2, RuntimeError, "on a GPU"), (10, ValueError, "type 10")]
)
def test_memory_that_allfold_cannot_reach_is_refused(device, error, message):
    class Elsewhere:
        def __dlpack_device__(self):
            return device, 0

        def __dlpack__(self, **options):
            capsule = field(3).__dlpack__()
            prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            ctypes.c_int32.from_address(tensor + 8).value = device  # It follows the data pointer.
            return capsule

    with pytest.raises(error, match=message):
        allfold.compress(Elsewhere(), error_bound=0)
