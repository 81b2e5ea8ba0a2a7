"""netCDF values, places and times follow the netCDF User Guide and the CF conventions."""

from pathlib import Path

import cftime
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def var(axes, values, dtype=None, **attributes):
    return axes.split(), np.asarray(values, dtype), attributes


def save(path, variables, file_format="NETCDF4", unlimited=()):
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        for name, (axes, values, attributes) in variables.items():
            for axis, length in zip(axes, values.shape, strict=True):
                if axis not in file.dimensions:
                    file.createDimension(axis, None if axis in unlimited else length)
            dtype = str if values.dtype.kind == "U" else values.dtype
            variable = file.createVariable(
                name, dtype, axes, fill_value=attributes.get("_FillValue")
            )
            variable.setncatts({k: v for k, v in attributes.items() if k != "_FillValue"})
            variable.set_auto_maskandscale(False)
            variable[tuple(slice(length) for length in values.shape) or ...] = values


@pytest.fixture
def attempt(allfold):
    def run(op, *files, output="out.nc", words=(), ranks=None, **options):
        names = [f"{letter}.nc" for letter in "abcdef"[: len(files)]]
        for name, variables in zip(names, files, strict=True):
            save(name, variables, **options)
        return allfold(
            "reduce", "--op", op, "--var", "v", *names, "-o", output, *words, ranks=ranks
        )

    return run


@pytest.fixture
def fold(attempt):
    """Gives the result's file."""
    opened = []

    def run(*arguments, **options):
        done = attempt(*arguments, **options)
        assert (done.returncode, done.stderr) == (0, "")
        opened.append(netCDF4.Dataset("result", memory=Path("out.nc").read_bytes()))
        return opened[-1]

    yield run
    for file in opened:
        file.close()


PACKED = {"scale_factor": np.float32(0.5), "add_offset": np.float32(100)}


@pytest.mark.parametrize(
    ("stored", "attributes", "expected"),
    [
        (np.float32([-6, -5, 40, 41]), {"valid_range": np.float32([-5, 40])}, [None, -5, 40, None]),
        (np.float32([0.1, 0.2]), {"valid_max": 0.1}, [np.float32(0.1), None]),
        (np.int32([-1, 0]), {"valid_min": -0.5}, [None, 0]),
        (np.int16([-1, 3, 4]), {"valid_range": "0, 3"}, [None, 3, None]),
        (np.int8([-127, 5, 101]), {"valid_max": np.int8(100)}, [-127, 5, None]),
        (np.int16([-1, 0, 9]), {"valid_range": np.int16([0, 8]), **PACKED}, [None, 100, None]),
        (
            np.int16([-22, -20, 42]),
            {"valid_range": np.float32([90, 120]), **PACKED},
            [None, 90, None],
        ),
        (np.int16([-1, -32767]), {"_Unsigned": "TRUE"}, [65535, 32769]),
        (
            np.int8([-1, -2, -3]),
            {"_Unsigned": "true", "valid_range": np.int8([0, -3])},
            [None, None, 253],
        ),
        (np.int8([-1, -2]), {"_Unsigned": "true", "missing_value": np.int32(-1)}, [None, 254]),
        (np.int8([-56, -5]), {"valid_range": np.int16([0, 250])}, [200, None]),
        (np.uint8([200, 3]), {"_Unsigned": "false"}, [-56, 3]),
        (np.float32([-9, 1e20, 2]), {"missing_value": [1e20, -9.0]}, [None, None, 2]),
        (np.int64([2**62, 2**62 + 1]), {"missing_value": np.uint64(2**62)}, [None, 2**62 + 1]),
    ],
)
def test_attributes_say_which_values_are_real(fold, stored, attributes, expected):
    assert fold("max", {"v": var("x", stored, **attributes)})["v"][:].tolist() == expected


def test_a_variable_written_in_part_keeps_its_cells_in_place(fold):
    random = np.random.default_rng(1)
    for unlimited, written, whole in [
        ("z", (2, 3, 2), (2, 3, 5)),
        ("xy", (2, 3, 4), (5, 3, 4)),
        ("xyz", (3, 2, 6), (4, 9, 7)),
        ("y", (3, 200, 400), (3, 900, 400)),
    ]:
        values = random.integers(0, 4, written, "i2")
        values[:, -1] = 0
        variables = {"v": var("x y z", values, _FillValue=0)}
        variables |= {axis: var(axis, np.arange(n)) for axis, n in zip("xyz", whole, strict=True)}
        expected = np.zeros(whole, "i2")
        expected[tuple(map(slice, written))] = values
        assert_array_equal(fold("max", variables, unlimited=unlimited)["v"][:].filled(), expected)


@pytest.mark.parametrize(
    ("op", "first", "second", "expected"),
    [
        (
            "min",
            var("x", [5, -1], "i2", _FillValue=-1),
            var("x", [-1, 9], "i2", _FillValue=9),
            [-1, None],
        ),
        (
            "mean",
            var("x", [1, 0], "f4", _FillValue=0),
            var("x", [-1, 0], "f4", _FillValue=0),
            [0, None],
        ),
        (
            "max",
            var("x", [1, 1, 1], "u1", _FillValue=1),
            var("x", [1, 255, 7], "u1", _FillValue=7),
            [1, 255, None],
        ),
        ("min", var("x", [1, 2], "i1"), var("x", [-9, 0], "i1", _FillValue=-9), [1, 0]),
    ],
)
def test_no_real_result_is_marked_as_missing(fold, op, first, second, expected):
    assert fold(op, {"v": first}, {"v": second}, ranks=2)["v"][:].tolist() == expected


def test_the_fill_value_changes_only_if_it_must_and_then_in_every_tile(fold):
    values = np.ones(2**18 + 1, "f4")
    values[0] = -9
    first = {"v": var("x", values, _FillValue=-9)}
    assert fold("sum", first, first)["v"]._FillValue == -9
    values[-1] = -4.5
    result = fold("sum", first, first)["v"][:]
    assert (np.flatnonzero(result.mask).tolist(), result[-1]) == ([0], -9)


def test_reversed_and_permuted_axes_are_aligned_across_tiles(fold):
    values = np.random.default_rng(1).integers(0, 99, (3, 301, 402), "i4")
    lat, lon = np.linspace(-89.9, 89.9, 301), np.linspace(180.1, 359, 402)
    area = np.add.outer(lat, 2 * lon)
    first = {
        "v": var("z lat lon", values, units="m s-1", coordinates="area"),
        "z": var("z", [1, 5, 9], units="m"),
        "lat": var("lat", lat, units="degrees_north"),
        "lon": var("lon", lon, units="degrees_east"),
        "area": var("lat lon", area),
    }
    second = {
        "v": var("i z j", values[::-1, ::-1].transpose(2, 0, 1), units="m/s", coordinates="area"),
        "z": var("z", [9, 5, 1], "f4", units="meters"),
        "j": var("j", lat[::-1], "f4", units="degree_N"),
        "i": var("i", lon - 360, "f4", units="degreesE"),
        "area": var("i j", area[::-1].T),
    }
    result = fold("sum", first, second, second, ranks=2)
    assert_array_equal(result["v"][:], 3 * values)
    assert_array_equal(result["lat"][:], lat)


@pytest.mark.parametrize(
    ("first", "second", "is_transposed"),
    [
        ("lat lon", "lon lat", True),
        ("y x", "Longitude Latitude", True),
        ("row column", "j i", False),
        ("phony_dim_1 phony_dim_2", "phony_dim_0 phony_dim_1", False),
    ],
)
def test_axes_without_coordinates_are_paired_by_name(fold, first, second, is_transposed):
    values = np.int32([[1, 2], [3, 4]])
    other = var(second, values.T if is_transposed else values)
    assert_array_equal(fold("sum", {"v": var(first, values)}, {"v": other})["v"][:], 2 * values)


def test_layers_match_whichever_way_their_bounds_run(fold):
    def layers(values, edges, **units):
        depth = var("z", np.mean(edges, axis=1), bounds="edges", **units)
        return {"v": var("z", values), "z": depth, "edges": var("z two", edges)}

    down, up = layers([1, 2], [[0, 1], [1, 5]], units="m"), layers([20, 10], [[5, 1], [1, 0]])
    assert fold("sum", down, up)["v"][:].tolist() == [11, 22]


def test_each_file_has_its_own_packing_and_fill(fold):
    first = var("x", [10, -1, -1], "i2", _FillValue=-1, scale_factor=0.5, add_offset=1.0)
    second = var("x", [-1, 7, 3], "i2", _FillValue=7, scale_factor=2.0)
    assert fold("mean", {"v": first}, {"v": second})["v"][:].tolist() == [2, None, 6]


def test_a_result_named_nc4_is_netcdf4(attempt):
    variables = {"v": var("x", [1.0])}
    assert (
        attempt("max", variables, output="out.nc4", file_format="NETCDF3_CLASSIC").returncode == 0
    )
    assert Path("out.nc4").read_bytes().startswith(b"\x89HDF")


def test_stations_are_matched_by_name(fold):
    def stations(values, names):
        return {"v": var("n", values, coordinates="name"), "name": var("n", names)}

    first, second = stations([1, 2], ["Oslo", "Rome"]), stations([20, 10], ["Rome", "Oslo"])
    assert fold("sum", first, second)["v"][:].tolist() == [11, 22]


GRID = {
    "v": var("y x", np.ones((2, 2)), units="K", coordinates="lon height name", grid_mapping="crs"),
    "y": var("y", [5e6, 5e6 + 1], units="m"),
    "lon": var("y x", [[1.0, 2], [3, 4]], units="degrees_east"),
    "height": var("", 2.0, units="m", positive="up", bounds="layer"),
    "layer": var("two", [1.0, 3]),
    "Latitude": var("y x", np.zeros((2, 2))),
    "name": var("x", ["Oslo", "Rome"]),
    "crs": var("", 0, longitude_of_central_meridian=9.0),
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            {"v": (*GRID["v"][:2], GRID["v"][2] | {"units": "degC"})},
            "its v has units 'degC', but v in a.nc has units 'K'",
        ),
        ({"v": var("y x", np.ones((2, 2)))}, "its v has no units"),
        (
            {"y": var("y", [5e6 + 1, 5e6 + 2], units="m")},
            "its y is 5000001 where y in a.nc is 5000000",
        ),
        ({"y": var("y", [5e6, 5e6 + 1], units="km")}, "its y has units 'km'"),
        ({"lon": var("y x", [[1.0, 2], [3, 5]], units="degrees_east")}, "its lon is 5 where"),
        ({"height": var("", 10.0, units="m")}, "its height is 10 where height in a.nc is 2"),
        ({"height": var("", 2.0, units="m", positive="down")}, "its height is positive down"),
        (
            {"layer": var("two", [0.0, 4])},
            "a cell of its height runs from 0 to 4, but in a.nc from 1 to 3",
        ),
        ({"Latitude": var("y x", np.eye(2))}, "its Latitude is 1 where Latitude in a.nc is 0"),
        ({"name": var("x", ["Oslo", "Bern"])}, "its name is 'Bern' where name in a.nc is 'Rome'"),
        (
            {"crs": var("", 0, longitude_of_central_meridian=15.0)},
            "its projection has another longitude_of_central_meridian",
        ),
        (
            {"v": var("y x", np.ones((2, 2)), valid_range=[4.0, 1])},
            "the valid range of 'v' is empty",
        ),
    ],
)
def test_other_places_and_units_are_refused_by_name(attempt, change, words):
    done = attempt("mean", GRID, GRID | change, output="out.npy")
    assert (done.returncode, f"b.nc: {words}" in done.stderr) == (1, True), done.stderr
    assert not Path("out.npy").exists()


def test_an_axis_that_only_one_file_has_places_for_is_refused(attempt):
    bare = {"v": var("x", [1, 2])}
    done = attempt("mean", bare | {"x": var("x", [9, 5])}, bare)
    assert "b.nc: a.nc has the coordinate x, but this file has none like it" in done.stderr
    assert done.returncode == 1


def dated(times, units="days since 2000-01-01", bounds=None, **attributes):
    variables = {"v": var("time", np.ones(len(times)), cell_methods="area: mean")}
    if bounds is not None:
        attributes["bounds"] = "edges"
        variables["edges"] = var("time two", bounds)
    return variables | {"time": var("time", times, units=units, **attributes)}


def test_a_mean_over_times_gets_their_span(fold):
    january = dated([15], bounds=[[0, 31]])
    february = dated([336], "hours since 2000-02-01T00:00:00Z", bounds=[[0, 29 * 24]])
    result = fold("mean", january, february)
    assert (result["time"][:].tolist(), result["edges"][:].tolist()) == ([30], [[0, 60]])
    assert (result["time"].units, result["time"].bounds) == ("days since 2000-01-01", "edges")
    assert result["v"].cell_methods == "area: mean time: mean"


def test_each_step_gets_its_own_span_and_instants_gain_bounds(fold):
    later = dated([6, 3]) | {"v": var("time", [20.0, 10])}
    result = fold("max", dated([0, 1]), later, words=["--threads", 1, "--abs", 0])
    assert result["v"][:].tolist() == [10, 20]
    assert result["time"][:].tolist() == [1.5, 3.5]
    assert result[result["time"].bounds][:].tolist() == [[0, 3], [1, 6]]


def test_an_ensemble_keeps_its_time_and_loses_its_member(fold):
    def member(number):
        labels = {"member": var("", number), "run": var("", 7)}
        return dated([3]) | labels | {"v": var("time", [1.0], coordinates="member run")}

    result = fold("mean", member(1), member(2))
    assert set(result.variables) == {"v", "time", "run"}
    assert (result["time"][:].tolist(), result["v"].coordinates) == ([3], "run")


@pytest.mark.parametrize(
    "calendar", ["standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"]
)
def test_epochs_are_converted_as_cftime_does(fold, calendar):
    first, last = "days since 1500-1-1", "minutes since 2001-03-02 06:30:15.5 -03:00"
    result = fold(
        "mean", dated([0], first, calendar=calendar), dated([90], last, calendar=calendar)
    )
    end = cftime.date2num(cftime.num2date(90, last, calendar), first, calendar)
    assert_allclose(result["time_bnds"][:], [[0, end]], rtol=1e-14)


def test_real_calendars_share_one_time_line(fold):
    julian = dated([0], "days since 2000-01-01", calendar="julian")
    assert fold("mean", dated([0]), julian)["time_bnds"][:].tolist() == [[0, 13]]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (dated([1], calendar="360_day"), "b.nc: its calendar is 360_day, not standard"),
        (dated([1], "months since 2001-01-01"), "cannot be converted to 'days since 2000-01-01'"),
    ],
)
def test_times_that_cannot_be_compared_are_refused_if_the_result_has_a_time(attempt, other, words):
    done = attempt("mean", dated([0]), other)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    assert {path.name for path in Path().iterdir()} == {"a.nc", "b.nc"}
    assert attempt("mean", dated([0]), other, output="out.npy").returncode == 0
