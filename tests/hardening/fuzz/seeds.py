"""seeds.py TARGET FOLDER writes the valid inputs that a fuzzer starts from."""

import io
import struct
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).parents[2] / "io" / "golden"


def npy():
    for dtype in ("<f4", ">i2", "c16", "?"):
        for order in "CF":
            file = io.BytesIO()
            np.save(file, np.ones((2, 3), dtype, order))
            yield file.getvalue()


def buffers():
    yield from (path.read_bytes() for path in GOLDEN.glob("*.buffer"))
    shape = struct.pack("<3s3B2Q", b"AFS", 1, 0, 2, 60, 70)
    yield (GOLDEN / "version1.buffer").read_bytes() + shape + struct.pack("<I", zlib.crc32(shape))


def netcdf():
    import netCDF4

    for kind in ("CLASSIC", "64BIT_OFFSET", "64BIT_DATA"):
        for rows in (None, 2):
            with tempfile.NamedTemporaryFile() as temporary:
                with netCDF4.Dataset(temporary.name, "w", format=f"NETCDF3_{kind}") as file:
                    file.title = "seed"
                    file.createDimension("t", rows)
                    file.createDimension("x", 3)
                    file.createVariable("x", "f8", ("x",))[:] = 1
                    values = file.createVariable("v", "i2", ("t", "x"), fill_value=-9)
                    values[:] = np.ones((2, 3))
                    values.setncatts({"scale_factor": 0.5, "missing_value": [1, 2]})
                yield Path(temporary.name).read_bytes()


WORDS = [b"yes", b"avx2", b"MPI_Bcast,scan all", b"2,3", b"1.5d-3", b"off", b"+nan"]
SEEDS = {
    "npy": npy,
    "afz": lambda: (path.read_bytes() for path in GOLDEN.glob("*.afz")),
    "buffer": buffers,
    "stream": lambda: (
        bytes([64 + grid, 0, 0]) + np.r_[np.arange(40) / 7, -999, np.nan].astype(dtype).tobytes()
        for grid, dtype in ((4, "f2"), (2, "f4"), (6, "f4"), (7, "f8"))
    ),
    "compact": lambda: (
        bytes([grid, 0, 0, 0, 0]) + np.r_[np.arange(150) / 7, -999, np.nan].astype(dtype).tobytes()
        for grid, dtype in ((36, "f2"), (102, "f4"), (42, "f4"), (55, "f8"))
    ),
    "netcdf": netcdf,
    "type_text": lambda: [b"float32", b">i2", b"complex128", b"-999", b"1e35", b"nan", b"0x1p-9"],
    "tuning": lambda: [(GOLDEN.parents[1] / "schedule/golden/format1.tuning").read_bytes()],
    "settings": lambda: (bytes([row]) + word for row in range(20) for word in WORDS),
}

folder = Path(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(SEEDS[sys.argv[1]]()):
    (folder / f"seed{number}").write_bytes(seed)
