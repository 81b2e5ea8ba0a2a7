"""`allfold reduce` folds whole netCDF files, along a dimension too, however they are chunked."""

from pathlib import Path

import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def save_year(path, year, days, file_format="NETCDF4", dtype="f4"):
    random = np.random.default_rng(year)
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        for name, length in {"time": None, "lat": 3, "lon": 4, "side": 2}.items():
            file.createDimension(name, length)
        time = file.createVariable("time", "f8", ("time",))
        time.setncatts({"units": f"days since {year}-01-01", "bounds": "time_bounds"})
        time[:] = np.arange(days) + 0.5
        file.createVariable("time_bounds", "f8", ("time", "side"))[:] = np.add.outer(
            np.arange(days), [0, 1]
        )
        file.createVariable("lat", "f4", ("lat",))[:] = [-30, 0, 30]
        file.createVariable("land", "i1", ("lat", "lon"))[:] = np.eye(3, 4)
        heat = file.createVariable("heat", dtype, ("time", "lat", "lon"), fill_value=1e20)
        heat.units = "K"
        heat[:] = np.ma.masked_less(random.normal(280, 5, (days, 3, 4)), 275)
        heat[:, 0, 0] = np.ma.masked
        rain = file.createVariable("rain", "i2", ("time", "lon"))
        rain.scale_factor = 0.25
        rain[:] = random.integers(0, 99, (days, 4))


def load(path, name):
    with netCDF4.Dataset(path) as file:
        return file[name][:]


def assert_close(actual, expected, **tolerances):
    assert_array_equal(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
    assert_allclose(actual.filled(0), expected.filled(0), **(tolerances or {"rtol": 1e-6}))


@pytest.fixture
def reduce(allfold):
    def run(words, **options):
        done = allfold("reduce", *words.split(), **options)
        assert (done.returncode, done.stderr) == (0, "")

    return run


@pytest.mark.parametrize(
    ("op", "method", "units", "ranks"),
    [("mean", "mean", "K", None), ("var", "variance", "(K)^2", 2)],
)
def test_years_of_365_and_366_days_give_one_time_step(reduce, op, method, units, ranks):
    save_year("a.nc", 2003, 365, "NETCDF3_CLASSIC")
    save_year("b.nc", 2004, 366, dtype="f8")
    reduce(f"--op {op} --over time a.nc b.nc -o out.nc", ranks=ranks)
    with netCDF4.Dataset("out.nc") as out:
        assert set(out.variables) == {"time", "time_bounds", "lat", "land", "heat", "rain"}
        for name in ("heat", "rain"):
            days = np.ma.concatenate([load("a.nc", name), load("b.nc", name)])
            assert_close(out[name][:], getattr(days, op)(axis=0, keepdims=True), rtol=1e-12)
        heat = out["heat"]
        assert (heat.dtype, heat.units, heat.cell_methods) == ("f8", units, f"time: {method}")
        assert (out["time"][:].tolist(), out["time_bounds"][:].tolist()) == ([365.5], [[0, 731]])
        assert_array_equal(out["land"][:], load("a.nc", "land"), strict=True)


def test_over_a_place_gives_its_bounds(reduce):
    save_year("a.nc", 2003, 5)
    reduce("--op max --over lat --var heat a.nc -o out.nc")
    assert_close(load("out.nc", "heat"), load("a.nc", "heat").max(axis=1, keepdims=True))
    assert load("out.nc", "lat_bnds").tolist() == [[-30, 30]]
    assert_array_equal(load("out.nc", "time"), load("a.nc", "time"))
    reduce("--op max --over lat --var heat a.nc -o out.npy")
    assert np.load("out.npy").shape == (5, 4)


def test_var_picks_variables_and_npy_takes_one(reduce, allfold):
    save_year("a.nc", 2003, 5)
    save_year("b.nc", 2004, 5)
    reduce("--op mean --var rain --var land a.nc b.nc -o out.nc")
    with netCDF4.Dataset("out.nc") as out:
        assert set(out.variables) == {"time", "time_bounds", "lat", "land", "rain"}
        assert_close(out["rain"][:], (load("a.nc", "rain") + load("b.nc", "rain")) / 2)
    done = allfold("reduce", "--op", "mean", "a.nc", "b.nc", "-o", "out.npy")
    assert "give --var NAME once. The variables are: land, heat, rain" in done.stderr
    assert (done.returncode, Path("out.npy").exists()) == (1, False)


def test_groups_are_kept_and_text_is_named(allfold):
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createDimension("x", 2)
        file.createVariable("x", "f4", ("x",))[:] = [5, 6]
        file.createVariable("note", str, ())[...] = "by hand"
        file.createVariable("v", "f4", ("x",))[:] = [1, 2]
        # Its sum is the fill value, so the fold starts again after the first variable is done.
        file.createVariable("sea/deep/v", "f4", ("x",), fill_value=8)[:] = [3, 4]
        file["sea"].model = "ocean"
    done = allfold("reduce", "--op", "sum", "a.nc", "a.nc", "-o", "out.nc")
    assert (done.returncode, "the result lacks 'note'" in done.stderr) == (0, True), done.stderr
    with netCDF4.Dataset("out.nc") as out:
        assert (out["v"][:].tolist(), out["sea/deep/v"][:].tolist()) == ([2, 4], [6, 8])
        assert (out["sea/deep/x"][:].tolist(), out["sea"].model) == ([5, 6], "ocean")


def test_many_files_with_large_small_and_empty_variables(reduce, allfold):
    lengths = {"a": 3, "none": 0, "large": 2**21 + 5, "b": 2**19, "c": 3}
    random = np.random.default_rng(2)
    values = {name: random.integers(0, 9, length, "i1") for name, length in lengths.items()}
    for path, units in {"a.nc": "m", "b.nc": "km"}.items():
        with netCDF4.Dataset(path, "w") as file:
            for name, length in lengths.items():
                axis = f"n{length}"
                if axis not in file.dimensions:
                    file.createDimension(axis, length)
                file.createVariable(name, "i1", (axis,))[:length] = values[name]
            file["c"].units = units
    for count, ranks in ((35, None), (3, 2)):
        reduce(f"--op sum {'a.nc ' * count} -o out.nc", ranks=ranks)
        for name, expected in values.items():
            assert_array_equal(load("out.nc", name), count * expected.astype("i8"))
    # It shares its grid with a variable that agrees.
    done = allfold("reduce", "--op", "sum", "a.nc", "b.nc", "-o", "out.nc")
    assert (done.returncode, "b.nc: its c has units 'km'" in done.stderr) == (1, True)


def test_results_can_be_deflated_or_filtered(reduce):
    save_year("a.nc", 2003, 400, "NETCDF3_CLASSIC")
    reduce("--op max a.nc -o deflated.nc --deflate 3")
    with netCDF4.Dataset("deflated.nc") as out:
        assert out["heat"].filters()["complevel"] == 3
        assert_close(out["heat"][:], load("a.nc", "heat"), rtol=0)
    reduce("--op max a.nc -o filtered.nc --abs 0.1 --filter")
    reduce("--op max filtered.nc -o plain.nc")
    assert_close(load("plain.nc", "heat"), load("a.nc", "heat"), rtol=0, atol=0.1)
    assert abs(load("plain.nc", "heat") - load("a.nc", "heat")).max() > 0.01
    assert_array_equal(load("plain.nc", "land"), load("a.nc", "land"))


def test_maps_fold_with_time_series_that_are_turned_and_reversed(reduce):
    field = np.random.default_rng(1).integers(0, 100, (130, 250, 270), "i1")

    def save(path, axes, chunks, step):
        with netCDF4.Dataset(path, "w") as file:
            for name, length in zip("tyx", field.shape, strict=True):
                file.createDimension(name, length)
            file.createVariable("y", "f4", ("y",))[:] = np.arange(250)[::step]
            variable = file.createVariable("v", "i1", tuple(axes), chunksizes=chunks)
            variable[:] = field[:, ::step].transpose(["tyx".index(axis) for axis in axes])

    save("maps.nc", "tyx", (1, 250, 270), 1)
    save("series.nc", "ytx", (17, 130, 19), -1)
    for files in ("maps.nc series.nc", "series.nc maps.nc"):
        expected = 2 * field.astype("i8")
        if files.startswith("series"):
            expected = expected[:, ::-1].transpose(1, 0, 2)
        reduce(f"--op sum {files} -o out.npy")
        assert_array_equal(np.load("out.npy"), expected)
    reduce("--op sum --over t maps.nc series.nc -o out.npy", ranks=2)
    assert_array_equal(np.load("out.npy"), 2 * field.sum(axis=0))
