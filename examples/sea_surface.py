"""Finds each ocean cell's annual mean temperature and warmest month with `allfold reduce`."""

import argparse
import shlex
import subprocess
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.io import netcdf_file
from sea_surface_map import draw_maps

CLIMATOLOGY = Path("/usr/share/ferret-vis/data/coads_climatology.cdf")  # In ferret-datasets.
FILL = "-1e34"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the arrays and the map")
    parser.add_argument("--allfold", default="allfold")
    parser.add_argument("--mpiexec", default="mpiexec")
    parser.add_argument("--ranks", type=int, default=4)
    return parser.parse_args()


def fold(launch: list[str], months: list[Path], *options: str | Path) -> None:
    command = [*launch, "reduce", "--fill", FILL, *map(str, options)]
    print("$", shlex.join(command), months[0].with_name("month-*.npy"), flush=True)
    subprocess.run([*command, *months], check=True)


def check_against_numpy(months: NDArray[np.float32], folder: Path) -> None:
    fill = np.float32(FILL)
    present = months != fill
    counts = present.sum(axis=0)
    seen = counts > 0
    total = months.sum(axis=0, where=present, dtype=np.float64)
    candidates = np.where(present, months, -np.inf)

    mean = np.where(seen, total / np.maximum(counts, 1), fill)
    np.testing.assert_allclose(np.load(folder / "mean.npy"), mean, rtol=1e-7)
    warmest = np.where(seen, candidates.max(axis=0), fill)
    np.testing.assert_array_equal(np.load(folder / "warmest.npy"), warmest)
    month = np.where(seen, candidates.argmax(axis=0), -1)
    np.testing.assert_array_equal(np.load(folder / "warmest-month.npy"), month)
    print(f"All {seen.sum()} ocean cells match NumPy.")


def main() -> None:
    arguments = parse_arguments()
    folder: Path = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    with netcdf_file(CLIMATOLOGY, mmap=False) as data:
        months, longitude, latitude = (data.variables[v][:] for v in ("SST", "COADSX", "COADSY"))
    paths = [folder / f"month-{number:02}.npy" for number in range(1, len(months) + 1)]
    for path, month in zip(paths, months, strict=True):
        np.save(path, month)

    launch = [arguments.mpiexec, "-n", str(arguments.ranks), arguments.allfold]
    mean, index = folder / "mean.npy", folder / "warmest-month.npy"
    fold(launch, paths, "--op", "mean", "-o", mean)
    fold(launch, paths, "--op", "maxloc", "-o", folder / "warmest.npy", "--index-out", index)
    check_against_numpy(months, folder)

    picture = folder / "sea-surface.png"
    draw_maps(longitude, latitude, np.load(mean), np.load(index), picture)
    print(f"The map is in {picture}")


if __name__ == "__main__":
    main()
