"""Times `allfold reduce` on one rank beside NCO and CDO, and checks that all give the same means.

Usage: archives.py ALLFOLD [--days N] [--runs N]. It needs nco, cdo, GNU time and netCDF4.
Times are the least of the runs, on cached files. Memory is the peak resident size.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

FILES = 6
LONG_RUN_SECONDS = 4  # A longer run is not repeated.
GRID = (180, 360)
STORAGE: dict[str, tuple[Any, bool]] = {
    "classic": ("NETCDF3_64BIT_OFFSET", False),
    "netCDF-4": ("NETCDF4", False),
    "deflated": ("NETCDF4", True),
}


def write_member(path: Path, number: int, days: int, storage: str) -> None:
    """Two daily fields, one of them with land missing."""
    file_format, is_deflated = STORAGE[storage]
    random = np.random.default_rng(number)
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        file.createDimension("time", None)
        time = file.createVariable("time", "f8", ("time",))
        time.units = "days since 2000-01-01"
        for name, length, units in zip(("lat", "lon"), GRID, ("north", "east"), strict=True):
            file.createDimension(name, length)
            axis = file.createVariable(name, "f8", (name,))
            axis.units = f"degrees_{units}"
            axis[:] = np.arange(length) - (length - 1) / 2
        fields = [
            file.createVariable(
                name, "f4", ("time", "lat", "lon"), zlib=is_deflated, complevel=1, fill_value=1e20
            )
            for name in ("tas", "sst")
        ]
        time[:] = number * days + np.arange(days)
        for day in range(days):
            values = 280 + np.cumsum(random.normal(0, 0.3, GRID), axis=1)
            fields[0][day] = values
            values[40:120, 100:250] = 1e20
            fields[1][day] = values


def measure(command: list[str], runs: int) -> tuple[float, int]:
    """Gives seconds and MiB."""
    results = []
    for _ in range(runs):
        Path(command[-1]).unlink(missing_ok=True)
        done = subprocess.run(
            ["time", "-f", "%e %M", *command], capture_output=True, text=True, check=True
        )
        seconds, kibibytes = done.stderr.split()[-2:]
        results.append((float(seconds), int(kibibytes) >> 10))
        if results[-1][0] > LONG_RUN_SECONDS:
            break
    return min(results)


def largest_difference(result: Path, reference: Path) -> float:
    """In units of float32's last place."""
    largest = 0.0
    with netCDF4.Dataset(result) as ours, netCDF4.Dataset(reference) as theirs:
        for name in ("tas", "sst"):
            left, right = (np.ma.filled(file[name][:], -1) for file in (ours, theirs))
            largest = max(largest, float(np.max(abs(left - right) / np.spacing(abs(right)))))
    return largest


def compare(allfold: str, folder: Path, storage: str, days: int, runs: int) -> None:
    inputs = [str(folder / f"member{number}.nc") for number in range(FILES)]
    for number, path in enumerate(inputs):
        write_member(Path(path), number, days, storage)
    mean = [allfold, "reduce", "--op", "mean"]
    deflate = ["--deflate", "1"] if storage == "deflated" else []
    cdo = ["cdo", "-s", *(["-z", "zip_1"] if deflate else [])]
    jobs = {
        "ensemble": {
            "allfold": [*mean, *deflate, *inputs, "-o"],
            "NCO": ["nces", *inputs],
            "CDO": [*cdo, "ensmean", *inputs],
        },
        "time": {
            "allfold": [*mean, *deflate, "--over", "time", *inputs, "-o"],
            "NCO": ["ncra", *inputs],
            "CDO": [*cdo, "timmean", "-cat", "[", *inputs, "]"],
        },
    }
    for job, commands in jobs.items():
        cells = []
        for tool, command in commands.items():
            seconds, mebibytes = measure([*command, str(folder / f"{tool}.nc")], runs)
            cells.append(f"{tool} {seconds:5.2f} s {mebibytes:4} MiB")
        places = max(
            largest_difference(folder / "allfold.nc", folder / f"{tool}.nc")
            for tool in ("NCO", "CDO")
        )
        print(f"{storage:9}{days:5} days {job:9}", *cells, f"{places:.0f} ulp apart", sep=" | ")
        if places > 1:
            raise SystemExit("the means differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("allfold")
    parser.add_argument("--days", type=int, nargs="+", default=[36, 360], help="in each file")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    for storage in STORAGE:
        for days in options.days:
            with tempfile.TemporaryDirectory() as folder:
                compare(options.allfold, Path(folder), storage, days, options.runs)


if __name__ == "__main__":
    main()
