"""Times the compact mode beside SZ3, pcodec and blosc2, on one thread.

    pip install h5py hdf5plugin pcodec blosc2
    python bench/storage.py FIELD.npy...

Values beyond 1e9 count as a fill value. Only Allfold keeps one under a bound, so such fields are
left out of the lossy comparison. SZ3 and Allfold both run as HDF5 filters, on a file in memory.
"""

import sys
import timeit
from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import geometric_mean
from typing import Any

import blosc2
import h5py
import hdf5plugin
import numpy as np
import pcodec
from numpy.typing import NDArray

import allfold.hdf5

Field = NDArray[np.float32]
# Each compresses, and gives the size and a function that decompresses.
Packed = tuple[int, Callable[[], Field]]


def in_hdf5(field: Field, options: Mapping[str, Any]) -> Packed:
    file = h5py.File.in_memory(rdcc_nbytes=0)
    stored = file.create_dataset("field", data=field, chunks=field.shape, **options)
    return stored.id.get_storage_size(), lambda: file["field"][...]


def with_allfold(field: Field, bound: float) -> Packed:
    packed = allfold.compress(field, error_bound=bound, compact=True)
    return len(packed), lambda: allfold.decompress(packed)


def with_pcodec(field: Field, bound: float) -> Packed:
    integers = np.rint(field.ravel() / np.float32(2 * bound)).astype(np.int32)
    packed = pcodec.standalone.simple_compress(integers, pcodec.ChunkConfig())

    def restore() -> Field:
        values: Field = pcodec.standalone.simple_decompress(packed).astype(np.float32)
        values *= np.float32(2 * bound)
        return values

    return len(packed), restore


def with_blosc2(field: Field, _bound: float) -> Packed:
    packed = blosc2.compress2(
        field, codec=blosc2.Codec.ZSTD, filters=[blosc2.Filter.SHUFFLE], typesize=4, nthreads=1
    )
    return len(packed), lambda: np.frombuffer(blosc2.decompress2(packed, nthreads=1), np.float32)


Codec = Callable[[Field, float], Packed]
LOSSY: dict[str, Codec] = {
    "Allfold": with_allfold,
    "Allfold in HDF5": lambda field, bound: in_hdf5(field, allfold.hdf5.filter(error_bound=bound)),
    "SZ3 in HDF5": lambda field, bound: in_hdf5(field, hdf5plugin.SZ3(absolute=bound)),
    "rounding, pcodec": with_pcodec,
}
LOSSLESS: dict[str, Codec] = {"Allfold": with_allfold, "blosc2": with_blosc2}


def measure(codec: Codec, field: Field, bound: float) -> tuple[float, float, float]:
    size, restore = codec(field, bound)
    error = np.abs(restore().reshape(field.shape).astype(float) - field).max()
    if error > 1.01 * bound:
        sys.exit(f"an error of {error} passes the bound {bound}")
    there = min(timeit.repeat(lambda: codec(field, bound), number=1, repeat=5))
    back = min(timeit.repeat(restore, number=1, repeat=5))
    return field.nbytes / size, field.nbytes / there / 1e6, field.nbytes / back / 1e6


def main() -> None:
    results = defaultdict(list)
    for field in map(np.load, sys.argv[1:]):
        for relative in (1e-3, 1e-4, 0) if np.abs(field).max() < 1e9 else (0,):
            for name, codec in (LOSSY if relative else LOSSLESS).items():
                results[relative, name].append(
                    measure(codec, field, relative * float(np.ptp(field)))
                )
    print(f"{'bound':8}{'codec':18}fields   ratio  compress MB/s  decompress MB/s")
    for (relative, name), rows in results.items():
        ratio, there, back = map(geometric_mean, zip(*rows, strict=True))
        print(f"{relative:<8}{name:18}{len(rows):6}{ratio:8.2f}{there:15.0f}{back:17.0f}")


if __name__ == "__main__":
    main()
