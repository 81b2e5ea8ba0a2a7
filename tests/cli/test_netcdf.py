"""netCDF is read as the netCDF4 package reads it, and results keep their coordinates."""

from pathlib import Path

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

COADS = "/usr/share/ferret-vis/data/coads_climatology.cdf"


def save(path, stored, file_format="NETCDF3_CLASSIC", name="v", **attributes):
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.history = "made by a test"
        file.createDimension("time", None)
        file.createDimension("x", stored.shape[1])
        file.createDimension("side", 2)
        x = file.createVariable("x", "f8", ("x",))
        x.setncatts({"units": "m", "bounds": "x_bounds"})
        x[:] = np.arange(stored.shape[1]) + 0.5
        file.createVariable("x_bounds", "f4", ("x", "side"))[:] = x[:][:, None] + [-0.5, 0.5]
        file.createVariable("height", "i2", ())[...] = 2
        file.createVariable("unrelated", "i1", ("x",))[:] = 1
        fill = attributes.pop("_FillValue", None)
        variable = file.createVariable(
            name, stored.dtype, ("time", "x"), fill_value=fill, zlib=file_format == "NETCDF4"
        )
        variable.setncatts({"units": "K", "coordinates": "height", **attributes})
        variable.set_auto_maskandscale(False)
        variable[:] = stored


def load(path, name="v"):
    with netCDF4.Dataset(path) as file:
        return file[name][:]


def succeed(done):
    assert done.returncode == 0, done.stderr


def test_each_file_has_its_own_packing_and_missing_values(allfold):
    stored = np.array([[1, 2, -9, -9, 7], [4, -8, 6, -9, -32767]], "i2")
    save("a.nc", stored, scale_factor=0.5, add_offset=10.0, _FillValue=-9, valid_max=np.int16(9))
    save("b.nc", stored, "NETCDF4", scale_factor=2.0, missing_value=np.array([-8, -9], "i2"))
    save("c.nc", stored, "NETCDF3_64BIT_DATA", add_offset=1.0, _Unsigned="true", _FillValue=-9)
    names = ["a.nc", "b.nc", "c.nc"]
    succeed(allfold("reduce", "--op", "mean", "--var", "v", *names, "-o", "out.nc", ranks=2))
    expected = np.ma.stack([load(name) for name in names]).mean(axis=0)
    with netCDF4.Dataset("out.nc") as out:
        assert_array_equal(out["v"][:].mask, expected.mask)
        assert_allclose(out["v"][:].filled(0), expected.filled(0), rtol=1e-15)
        assert set(out.variables) == {"v", "x", "x_bounds", "height"}
        assert set(out["v"].ncattrs()) == {"units", "coordinates", "_FillValue"}
        assert out.dimensions["time"].isunlimited()
        assert (out["x"].units, out["height"][...]) == ("m", 2)
        assert_array_equal(out["x_bounds"][:], load("a.nc", "x_bounds"))
        assert out.history.startswith("allfold reduce: mean of v over 3 files")
        assert out.history.endswith("\nmade by a test")


def test_a_sum_that_equals_the_fill_value_is_not_missing(allfold):
    save("a.nc", np.array([[200, 255, 1]], "u1"), "NETCDF4", "sea/v", _FillValue=255)
    save("b.nc", np.array([[55, 0, 255]], "u1"), "NETCDF4", "sea/v", _FillValue=0)
    succeed(allfold("reduce", "--op", "sum", "--var", "sea/v", "a.nc", "b.nc", "-o", "out.nc"))
    assert load("out.nc").tolist() == [[255, None, 256]]
    assert load("out.nc", "x").tolist() == [0.5, 1.5, 2.5]


@pytest.mark.skipif(not Path(COADS).exists(), reason="needs Debian's ferret-datasets")
def test_a_real_file_keeps_its_land_mask(allfold):
    arguments = ["--var", "SST", COADS, COADS, "-o", "max.nc", "--index-out", "at.nc"]
    succeed(allfold("reduce", "--op", "maxloc", *arguments))
    expected = load(COADS, "SST")
    assert_array_equal(load("max.nc", "SST").filled(99), expected.filled(99), strict=True)
    assert_array_equal(load("at.nc", "SST_index").filled(-1), -expected.mask.astype(int))
    assert_array_equal(load("max.nc", "TIME"), load(COADS, "TIME"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--over t a.nc", "has the dimension 't'. The variables are: x, x_bounds, height, unre"),
        ("--var v --over t a.nc", "a.nc: 'v' has no dimension 't'. It has: time, x"),
        ("--over 1 a.npy", "a.npy: there is no axis '1'"),
        ("--dtype f4 a.nc", "a.nc is netCDF, not raw binary"),
        ("--var V a.nc", "there is no variable 'V'"),
        ("--var v cut.nc", "cut.nc: the file is truncated"),
        ("--var v head.nc", "head.nc: the file is truncated"),
        ("--var v a.npy", "a.npy: this is not a netCDF file"),
        ("--var v file:///a.nc", "this is a URL"),
        ("a.npy", "out.nc: netCDF is written only from netCDF"),
    ],
)
def test_bad_input_is_named(allfold, arguments, words):
    save("a.nc", np.ones((2, 3), "f4"))
    np.save("a.npy", np.ones(3))
    Path("cut.nc").write_bytes(Path("a.nc").read_bytes()[:-4])
    Path("head.nc").write_bytes(Path("a.nc").read_bytes()[:28])
    done = allfold("reduce", "--op", "sum", "-o", "out.nc", *arguments.split())
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert {path.name for path in Path().iterdir()} == {"a.nc", "a.npy", "cut.nc", "head.nc"}


@pytest.mark.parametrize(
    ("place", "words"),
    [(12, "a list's length is 2130706435"), (16, "a name's length is 2130706436")],
)
def test_a_damaged_count_is_refused_before_it_is_believed(allfold, place, words):
    save("a.nc", np.ones((2, 3), "f4"))
    content = bytearray(Path("a.nc").read_bytes())
    content[place] = 0x7F
    Path("a.nc").write_bytes(content)
    done = allfold("reduce", "--op", "sum", "--var", "v", "a.nc", "-o", "out.npy")
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr


def test_spare_room_in_a_header_does_not_hide_a_truncation(allfold):
    save("a.nc", np.ones((2, 3), "f4"), comment="x" * 400)
    with netCDF4.Dataset("a.nc", "a") as file:
        file["v"].delncattr("comment")
    succeed(allfold("reduce", "--op", "sum", "--var", "v", "a.nc", "-o", "out.npy"))
    Path("a.nc").write_bytes(Path("a.nc").read_bytes()[:-4])
    done = allfold("reduce", "--op", "sum", "--var", "v", "a.nc", "-o", "out.npy")
    assert "the file is truncated" in done.stderr
