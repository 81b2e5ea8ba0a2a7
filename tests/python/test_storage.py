"""The HDF5 filter, its plugin and the Zarr codecs."""

import os
import re
import shutil
import subprocess

import h5py
import netCDF4
import numpy as np
import pytest
import xarray
import zarr

import allfold.hdf5
import allfold.numcodecs
import allfold.zarr

BOUND = 0.013
FILL = -999.9
SHAPE = (5, 50, 70)
CHUNKS = (3, 32, 40)  # These leave padding at each edge.
TYPES = ["<f2", "<f4", "<f8", ">f2", ">f4", ">f8"]


def field(dtype="f4", seed=1):
    steps = np.random.default_rng(seed).normal(scale=0.1, size=SHAPE)
    values = (steps.cumsum(axis=2) + 3).astype(dtype)
    values[:, 5:9, 30:50] = FILL
    values[0, 0, :4] = np.nan, np.inf, -np.inf, 0
    return values


def assert_within_bound(restored, values, bound=BOUND):
    exact = ~np.isfinite(values) | (values == values.dtype.type(FILL)) | (values == 0)
    np.testing.assert_array_equal(restored[exact], values[exact])
    assert np.abs(restored[~exact].astype("f8") - values[~exact]).max() <= bound


def in_hdf5(folder, dtype, **settings):
    # Without a cache, each write goes through the filter.
    file = h5py.File(folder / "a.h5", "w", rdcc_nbytes=0)
    options = allfold.hdf5.filter(**settings)
    return file.create_dataset("x", SHAPE, dtype, chunks=CHUNKS, fillvalue=FILL, **options)


def in_zarr(folder, dtype, **options):
    options = {"chunks": CHUNKS, "fill_value": FILL, "compressors": None} | options
    return zarr.create_array(folder / "a.zarr", shape=SHAPE, dtype=dtype, **options)


def in_zarr3(folder, dtype, **settings):
    return in_zarr(folder, dtype, serializer=allfold.zarr.AllfoldCodec(**settings))


def in_shards(folder, dtype, **settings):
    codec = allfold.zarr.AllfoldCodec(**settings)
    return in_zarr(folder, dtype, serializer=codec, shards=(6, 64, 40))


def in_zarr2(folder, dtype, order="C", **settings):
    codec = allfold.numcodecs.Allfold(fill=FILL, **settings)
    return in_zarr(folder, dtype, zarr_format=2, compressors=codec, order=order)


def in_fortran_zarr2(folder, dtype, **settings):
    return in_zarr2(folder, dtype, "F", **settings)


STORES = [in_hdf5, in_zarr3, in_shards, in_zarr2, in_fortran_zarr2]


@pytest.mark.parametrize("compact", [True, False])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("create", STORES)
def test_values_are_within_the_bound_and_fills_exact(tmp_path, create, dtype, compact):
    array = create(tmp_path, dtype, error_bound=BOUND, compact=compact)
    values = field(dtype)
    array[:4] = values[:4]
    values[4] = FILL
    assert_within_bound(array[...], values)
    assert not np.array_equal(array[...], values, equal_nan=True)


@pytest.mark.parametrize("compact", [True, False])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("create", [in_hdf5, in_zarr3, in_zarr2])
def test_rewriting_a_chunk_adds_no_error(tmp_path, create, dtype, compact):
    array = create(tmp_path, dtype, error_bound=BOUND, compact=compact)
    array[...] = values = field(dtype)
    random = np.random.default_rng(2)
    for row in range(6):  # Each changes the chunks' range, and its ends.
        values[:, row] = random.normal(3, 4 / (row + 1), size=values[:, row].shape)
        array[:, row] = values[:, row]
        array[...] = array[...]
        assert_within_bound(array[...], values)


@pytest.mark.parametrize("compact", [True, False])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_values_stay_within_the_bound_while_those_beside_them_change(dtype, compact):
    random = np.random.default_rng(3)
    for _ in range(150):
        bound = 10 ** random.uniform(-8, 1)
        centre, spread = random.normal() * 10 ** random.uniform(-2, 3), 10 ** random.uniform(-6, 1)
        fill = float(np.dtype(dtype).type(centre)) if random.random() < 0.3 else None
        values = random.normal(centre, spread, (24, 24)).astype(dtype)
        stored = values.copy()
        for _ in range(8):
            packed = allfold.compress(stored, error_bound=bound, fill=fill, compact=compact)
            stored = allfold.decompress(packed)
            assert np.abs(stored.astype("f8") - values).max() <= bound
            changed = random.random(values.shape) < random.choice([0, 0.01, 0.5, 0.99])
            width = spread * 10 ** random.uniform(-2, 1)
            values[changed] = stored[changed] = random.normal(centre, width, changed.sum())


@pytest.mark.parametrize("create", STORES)
def test_a_bound_of_0_is_lossless(tmp_path, create):
    array = create(tmp_path, "f4", error_bound=0)
    array[...] = field()
    assert array[...].tobytes() == field().tobytes()


@pytest.mark.parametrize("create", STORES)
def test_a_bad_bound_is_refused(tmp_path, create):
    for bound in (-1, np.nan, np.inf):
        with pytest.raises(ValueError, match="error_bound"):
            create(tmp_path, "f4", error_bound=bound)


def test_compact_is_the_default_and_smaller(tmp_path):
    sizes = []
    for settings in ({}, {"compact": True}, {"compact": False}):
        array = in_hdf5(tmp_path, "f4", error_bound=BOUND, **settings)
        array[...] = field()
        sizes.append(array.id.get_storage_size())
        array.file.close()
    assert sizes[0] == sizes[1] < sizes[2] < field().nbytes / 2


def damaged_forms(chunk):
    altered = [chunk[:i] + bytes([chunk[i] ^ 2]) + chunk[i + 1 :] for i in (0, 3, 7, 30, 99, -2)]
    return [*altered, chunk[:-1], chunk[:9], chunk + b"\0"]


def test_a_damaged_hdf5_chunk_is_an_error(tmp_path):
    array = in_hdf5(tmp_path, "f4", error_bound=BOUND)
    array[...] = field()
    _, chunk = array.id.read_direct_chunk((0, 0, 0))
    for damaged in [*damaged_forms(chunk), allfold.compress(field(), error_bound=1)]:
        array.id.write_direct_chunk((0, 0, 0), damaged)
        with pytest.raises(OSError, match="filter"):
            array[0, 0, 0]


@pytest.mark.parametrize(("create", "name"), [(in_zarr3, "c/0/0/0"), (in_zarr2, "0.0.0")])
def test_a_damaged_zarr_chunk_is_an_error(tmp_path, create, name):
    array = create(tmp_path, "f4", error_bound=BOUND)
    array[...] = field()
    path = tmp_path / "a.zarr" / name
    for damaged in damaged_forms(path.read_bytes()):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"damaged|truncated|version|not a buffer"):
            array[0, 0, 0]


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        ("i4", {}, "must be float16"),
        ("c8", {}, "must be float16"),
        (np.longdouble, {}, "must be float16"),
        ("f4", {"shuffle": True}, "must come first"),
        ("f4", {"compression_opts": (2, 1, 0, 0)}, "version 2"),
        ("f4", {"compression_opts": ()}, "parameters must be"),
    ],
)
def test_hdf5_refuses_what_the_filter_cannot_serve(tmp_path, dtype, options, message):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        with pytest.raises(ValueError, match=message):
            file.create_dataset("x", SHAPE, dtype, **allfold.hdf5.filter(error_bound=1) | options)
        assert not list(file)


def test_zarr_refuses_what_the_codec_cannot_serve(tmp_path):
    for create in (in_zarr3, in_shards):
        with pytest.raises(TypeError, match="not complex64"):
            create(tmp_path, "c8", error_bound=1)
    with pytest.raises(ValueError, match="fill is 5"):
        in_zarr3(tmp_path, "f4", error_bound=1, fill=5)


def test_zarrs_default_fill_of_0_is_exact(tmp_path):
    codec = allfold.zarr.AllfoldCodec(error_bound=BOUND, fill=FILL)
    array = in_zarr(tmp_path, "f4", serializer=codec, fill_value=0)
    array[:4] = (values := field())[:4]
    values[4] = 0
    assert_within_bound(array[...], values)


def test_a_copy_of_the_parameters_serves_another_type_and_many_axes(tmp_path):
    model = in_hdf5(tmp_path, "f4", error_bound=BOUND)
    _, parameters, _ = model.id.get_create_plist().get_filter_by_id(allfold.hdf5.FILTER_ID)
    values = field(">f8").reshape(5, 5, 5, 2, 1, 2, 5, 7, 1, 1)
    values[values == FILL] = 1
    options = {"compression": allfold.hdf5.FILTER_ID, "compression_opts": parameters}
    copy = model.file.create_dataset("y", data=values, chunks=values.shape, **options)
    assert_within_bound(copy[...], values)
    assert copy.id.get_storage_size() < values.nbytes / 4


@pytest.fixture
def netcdf_file(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        axes = [file.createDimension(*axis) for axis in zip("tyx", (None, 50, 70), strict=True)]
        allfold.hdf5.create_variable(file, "v", "f4", axes, error_bound=BOUND, fill_value=FILL)
        file["v"][:] = field()
    return tmp_path / "a.nc"


def test_a_fill_value_among_the_data_is_exact_with_filling_off(tmp_path):
    values = np.linspace(FILL - 1, FILL + 1, 501, dtype="f4")
    values[::7] = FILL
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        file.set_fill_off()
        axes = [file.createDimension("x", values.size)]
        allfold.hdf5.create_variable(file, "v", "f4", axes, error_bound=BOUND, fill_value=FILL)
        file["v"][:] = values
    with netCDF4.Dataset(tmp_path / "a.nc") as file:
        np.testing.assert_array_equal(file["v"][:].mask, values == np.float32(FILL))


def test_h5py_netcdf4_and_xarray_read_one_file_in_one_process(netcdf_file):
    with h5py.File(netcdf_file) as file:
        assert file["v"].id.get_storage_size() < field().nbytes / 2
        stored = file["v"][...]
    assert_within_bound(stored, field())
    with netCDF4.Dataset(netcdf_file) as file:
        np.testing.assert_array_equal(file["v"][:].mask, field() == np.float32(FILL))
    decoded = np.where(stored == np.float32(FILL), np.nan, stored)
    np.testing.assert_array_equal(xarray.load_dataset(netcdf_file)["v"], decoded)


@pytest.mark.parametrize(
    ("model", "datatype", "axes", "options", "message"),
    [
        ("NETCDF4_CLASSIC", "f4", ["x"], {}, "must be NETCDF4"),
        ("NETCDF4", "i4", ["x"], {}, "must be float32"),
        ("NETCDF4", "f4", [], {}, "scalar"),
        ("NETCDF4", "f4", ["x"], {"zlib": True}, "zlib"),
        ("NETCDF4", "f4", ["x"], {"fletcher32": True}, "fletcher32"),
    ],
)
def test_a_refused_variable_is_not_made(tmp_path, model, datatype, axes, options, message):
    with netCDF4.Dataset(tmp_path / "a.nc", "w", format=model) as file:
        file.createDimension("x", 9)
        with pytest.raises((TypeError, ValueError), match=message):
            allfold.hdf5.create_variable(file, "v", datatype, axes, error_bound=1, **options)
        assert not file.variables


def test_zarr_needs_no_import_and_nothing_loads_mpi(tmp_path, netcdf_file, run_python):
    data = xarray.Dataset({"v": (list("tyx"), field())})
    encodings = {
        2: {"compressors": [allfold.numcodecs.Allfold(error_bound=BOUND, fill=FILL)]},
        3: {"serializer": allfold.zarr.AllfoldCodec(error_bound=BOUND, fill=FILL)},
    }
    for version, encoding in encodings.items():
        path = tmp_path / f"{version}.zarr"
        data.to_zarr(path, zarr_format=version, encoding={"v": encoding}, consolidated=False)
    script = """if True:
        import sys, numpy, zarr
        arrays = [zarr.open(f"{sys.argv[1]}/{version}.zarr")["v"][...] for version in (2, 3)]
        import allfold.hdf5, h5py
        numpy.save(sys.argv[1] + "/read.npy", [*arrays, h5py.File(sys.argv[2])["v"][...]])
        assert "libmpi" not in open("/proc/self/maps").read()
    """
    result = run_python("-c", script, tmp_path, netcdf_file)
    assert result.returncode == 0, result.stdout
    for restored in np.load(tmp_path / "read.npy"):
        assert_within_bound(restored, field())


def run_with_plugin(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    settings = os.environ | {"HDF5_PLUGIN_PATH": allfold.hdf5.PLUGIN_PATH}
    return subprocess.run(command, env=settings, capture_output=True, text=True, timeout=60)


def test_h5dump_reads_through_the_plugin(tmp_path, netcdf_file):
    result = run_with_plugin("h5dump", "-d", "v", "-b", "LE", "-o", tmp_path / "raw", netcdf_file)
    assert result.returncode == 0, result.stderr
    assert_within_bound(np.fromfile(tmp_path / "raw", "<f4").reshape(SHAPE), field())


def test_h5dump_is_told_why_a_chunk_cannot_be_read(netcdf_file):
    with h5py.File(netcdf_file, "r+") as file:
        _, chunk = file["v"].id.read_direct_chunk((0, 0, 0))
        file["v"].id.write_direct_chunk((0, 0, 0), chunk[:-1])
    result = run_with_plugin("h5dump", "--enable-error-stack", "-d", "v", netcdf_file)
    assert result.returncode == 1
    assert re.search("Allfold's filter: .*truncated", result.stderr)


@pytest.mark.parametrize(
    "command", [("nccopy", "-c", "v:2,25,35"), ("h5repack", "-l", "v:CHUNK=2x25x35")]
)
def test_other_programs_rechunk_through_the_plugin(tmp_path, netcdf_file, command):
    result = run_with_plugin(*command, netcdf_file, tmp_path / "copy.nc")
    assert result.returncode == 0, result.stderr
    with h5py.File(tmp_path / "copy.nc") as file:
        assert file["v"].chunks == (2, 25, 35)
        assert file["v"].id.get_storage_size() < field().nbytes / 2
        assert_within_bound(file["v"][...], field())
