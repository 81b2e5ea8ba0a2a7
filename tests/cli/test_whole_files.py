"""`allfold compress in.nc -o out.nc` keeps all that a netCDF file holds."""

import resource
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal


def noise(*shape, dtype="f4"):
    return np.random.default_rng(1).random(shape).astype(dtype)


def add(group, name, values, axes=("y", "x"), fill=None, **attributes):
    variable = group.createVariable(name, values.dtype, axes, fill_value=fill)
    variable.set_auto_maskandscale(False)
    variable.setncatts(attributes)
    variable[...] = values


def new_file(format="NETCDF4"):
    file = netCDF4.Dataset("in.nc", "w", format=format)
    file.createDimension("y", 40)
    file.createDimension("x", 50)
    return file


def attributes_of(owner):
    values = [(name, owner.getncattr(name)) for name in owner.ncattrs()]
    return [(name, np.asarray(value).dtype, np.asarray(value).tolist()) for name, value in values]


def errors_in(copy, original):
    """Checks the structure and the masks, and gives the worst error of each changed variable."""
    assert_equal(attributes_of(copy), attributes_of(original))
    for kind in ("dimensions", "cmptypes", "vltypes", "enumtypes"):
        assert repr(getattr(copy, kind)) == repr(getattr(original, kind))
    assert (list(copy.variables), list(copy.groups)) == (
        list(original.variables),
        list(original.groups),
    )
    errors = {}
    for name, variable in original.variables.items():
        assert (copy[name].dtype, copy[name].dimensions) == (variable.dtype, variable.dimensions)
        assert_equal(attributes_of(copy[name]), attributes_of(variable))
        new, old = np.ma.asarray(copy[name][...]), np.ma.asarray(variable[...])
        if old.dtype.kind != "f":
            assert_equal(new.data.tolist(), old.data.tolist())
            continue
        assert_array_equal(np.ma.getmaskarray(new), np.ma.getmaskarray(old), name)
        new, old = new.compressed(), old.compressed()
        is_finite = np.isfinite(old)
        assert_array_equal(new[~is_finite], old[~is_finite])
        if error := np.abs(new[is_finite].astype("g") - old[is_finite]).max(initial=0):
            errors[name] = error
    for name, group in original.groups.items():
        errors |= {f"{name}/{key}": error for key, error in errors_in(copy[name], group).items()}
    return errors


@pytest.fixture
def round_trip(allfold):
    """Gives the errors, and the notes that `compress` printed."""

    def run(bounds):
        done = allfold("compress", *bounds.split(), "in.nc", "-o", "small.nc")
        assert done.returncode == 0, done.stderr
        assert allfold("decompress", "small.nc", "-o", "plain.nc").stderr == ""
        with netCDF4.Dataset("plain.nc") as copy, netCDF4.Dataset("in.nc") as original:
            return errors_in(copy, original), done.stderr

    return run


def assert_bounds_are_used(errors, bounds):
    assert errors.keys() == bounds.keys()
    for name, bound in bounds.items():
        assert bound / 2 < errors[name] <= bound, name


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_fields_get_their_bounds_and_coordinates_stay_exact(round_trip, format):
    with new_file(format) as file:
        file.setncatts({"title": "ocean", "levels": np.int16([1, 2]), "empty": ""})
        file.createDimension("time", None)
        file.createDimension("ends", 2)
        file.createDimension("unused", 7)
        add(file, "time", noise(3), ("time",), bounds="time_ends")
        add(file, "time_ends", noise(3, 2), ("time", "ends"))
        add(file, "height", noise(40, 50))
        add(file, "nav_lat", noise(40, 50), units="degrees_north")
        add(file, "area", noise(40, 50))
        add(file, "count", np.arange(2000, dtype="i2").reshape(40, 50), scale_factor=0.5)
        add(file, "scalar", noise(), ())
        add(file, "T", noise(3, 40, 50), ("time", "y", "x"), coordinates="height")
        add(file, "S", noise(40, 50, dtype="f8") * 100, cell_measures="area: area")
        add(file, "U", noise(40, 50))
    errors, notes = round_trip("--rel 0.01 --abs T=0.001 --rel U=0.1")
    assert_bounds_are_used(errors, {"T": 0.001, "S": 1, "U": 0.1})
    assert notes == ""
    with netCDF4.Dataset("small.nc") as file:  # These need no plugin.
        assert_array_equal(file["time"][:], noise(3))
        assert file["count"].filters()["zlib"]
    errors, _ = round_trip("--abs area=0.01")
    assert_bounds_are_used(errors, {"area": 0.01})


def test_groups_and_types_of_the_files_own_are_kept(allfold, round_trip):
    with new_file() as file:
        file.createDimension("none", None)
        pair = file.createCompoundType(np.dtype([("a", "i2"), ("b", "f8", (2,))]), "pair")
        inner = file.createGroup("ocean").createGroup("deep")
        inner.createDimension("x", None)
        inner.setncattr_string("names", ["a", "ö"])
        nested = inner.createCompoundType(np.dtype([("p", pair.dtype), ("n", "u1")]), "nested")
        records = np.ones(3, nested.dtype)
        inner.createVariable("records", nested, ("x",))[:] = records
        inner["records"].first = records[:1]
        lists = inner.createVariable("lists", file.createVLType("i4", "list"), ("x",))
        words = inner.createVariable("words", str, ("y", "x"))
        for at in range(3):
            lists[at] = np.arange(at, dtype="i4")
            words[at, at] = "word" * at
        sky = file.createEnumType("u1", "sky", {"clear": 0, "cloudy": 1})
        inner.createVariable("weather", sky, ("x",), fill_value=0)[:] = [1, 0, 1]
        add(inner, "T", noise(40, 3))
        add(file, "T", noise(40, 50))
        file.createVariable("empty", "f4", ("none", "x"))
        file.createVariable("unwritten", "f4", ("y", "x"))
        file.createVariable("y", "f4", ("x", "y"), chunksizes=(5, 5))[:] = noise(50, 40)
    errors, _ = round_trip("--abs 0.1 --abs /ocean/deep/T=0.01")
    assert_bounds_are_used(errors, {"T": 0.1, "ocean/deep/T": 0.01})
    lines = allfold("inspect", "small.nc").stdout.splitlines()
    bounds = {line.split()[0]: line.split()[-1] for line in lines}
    assert [bounds[name] for name in ("T", "ocean/deep/T", "y")] == ["0.1", "0.01", "none"]


def test_no_cell_becomes_missing_or_stops_being_so(round_trip):
    def marked(*markers):
        values = noise(40, 50)
        values[: len(markers), ::3] = np.float32(markers)[:, None]
        return values

    unit = np.float32([0, 1])
    with new_file() as file:
        add(file, "filled", marked(0.5, np.nan, np.inf), fill=0.5)
        add(file, "missing", marked(-99.99), missing_value=np.float32(-99.99), valid_range=unit)
        add(file, "huge", marked(-9, 1e20), fill=-9, missing_value=np.float32(1e20))
        add(file, "fraction", marked(0, 1), valid_range=unit)
        add(file, "far", marked(-5, 7) * 0.5 + 0.25, valid_range=unit)
        add(file, "packed", noise(40, 50), scale_factor=np.float32(-10), add_offset=np.float32(3))
        add(file, "two", marked(-9.01, -8.01), missing_value=np.float32([-9.01, -8.01]))
        add(file, "crossing", noise(40, 50), valid_max=np.float32(0.503))
        add(file, "touching", marked(1, 1.001), valid_min=np.float32(1.001))
    errors, notes = round_trip("--abs 0.013")
    lossy = ["filled", "missing", "huge", "fraction", "far", "packed"]
    assert_bounds_are_used(errors, dict.fromkeys(lossy, 0.013))
    assert [line.split("'")[1] for line in notes.splitlines()] == ["two", "crossing", "touching"]


def test_a_fill_value_of_another_type_is_kept(round_trip):
    with new_file("NETCDF3_CLASSIC") as file:
        values = noise(40, 50)
        values[0] = -9.5
        add(file, "T", values, _WideValue=np.float64(-9.5))
    Path("in.nc").write_bytes(Path("in.nc").read_bytes().replace(b"_Wide", b"_Fill"))
    assert round_trip("--abs 0.013")[0].get("T", 0) <= 0.013


def test_a_relative_bound_leaves_out_invalid_values(round_trip):
    with new_file() as file:
        values = noise(40, 50)
        values[0] += 3
        add(file, "T", values, valid_max=np.float32(1.5))
    assert_bounds_are_used(round_trip("--rel 0.01")[0], {"T": 0.01})


@pytest.mark.parametrize("chunks", [None, (90, 7, 9)], ids=["contiguous", "series"])
def test_a_variable_of_several_chunks_shrinks_and_is_read_by_reduce(allfold, round_trip, chunks):
    values = noise(90, 101, 131).cumsum(axis=2)
    with netCDF4.Dataset("in.nc", "w") as file:
        for name, length in zip("tyx", values.shape, strict=True):
            file.createDimension(name, length)
        file.createVariable("v", "f4", tuple("tyx"), chunksizes=chunks)[:] = values
    errors, _ = round_trip("--abs 0.1")
    assert_bounds_are_used(errors, {"v": 0.1})
    assert Path("small.nc").stat().st_size < values.nbytes / 8
    assert allfold("reduce", "--op", "max", "--var", "v", "small.nc", "-o", "v.npy").stderr == ""
    assert np.abs(np.load("v.npy") - values.astype("f8")).max() <= 0.1


def test_bad_input_is_named_and_nothing_is_written(allfold):
    with new_file() as file:
        add(file, "x", noise(50), ("x",))
        file.createDimension("t", 20)
        add(file, "T", noise(20, 40, 50), ("t", "y", "x"))
    assert allfold("compress", "in.nc", "-o", "small.nc", "--abs", 0).returncode == 0
    whole = bytearray(Path("small.nc").read_bytes())
    Path("cut.nc").write_bytes(whole[:-99])
    whole[whole.index(b"AFB\2") + 999] ^= 1
    Path("altered.nc").write_bytes(whole)
    Path("out.nc").write_text("precious")
    before = set(Path().iterdir())
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000))}
    for arguments, words, *options in [
        ("compress in.nc -o out.nc --abs S=1", "no variable 'S'. The variables are: x, T"),
        ("compress in.nc -o out.nc --abs x=1", "'x' is a coordinate"),
        ("compress in.nc -o out.nc --abs T=1 --rel /T=1", "'/T' is given two bounds"),
        ("compress in.nc -o out.nc --abs T=-1", "--abs is '-1', but must be"),
        ("compress in.nc -o out.nc --abs 1 --abs 2", "only one bound"),
        ("compress in.nc -o out.nc --abs 1 --var T", "keeps every variable"),
        ("compress in.nc -o in.nc --abs 1", "also an input"),
        ("compress in.nc -o out.nc --abs 0", "out.nc: cannot write the file", small),
        ("decompress small.nc -o out.nc", "out.nc: cannot write the file", small),
        ("decompress small.nc -o out.npy", "name it *.nc"),
        ("decompress cut.nc -o out.nc", "cut.nc: the file is truncated"),
        ("inspect altered.nc", "altered.nc: the variable 'T'"),
        ("decompress altered.nc -o out.nc", "the variable 'T': its values are damaged"),
    ]:
        done = allfold(*arguments.split(), **dict(*options))
        assert done.returncode in (1, 2), arguments
        assert words in done.stderr
    assert set(Path().iterdir()) == before
    assert Path("out.nc").read_text() == "precious"
