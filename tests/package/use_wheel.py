"""Does the Python package's main jobs on two ranks, with the copy in the folder that is given."""

import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI

import allfold

assert Path(allfold.__file__).is_relative_to(sys.argv[1]), allfold.__file__

field = np.sin(np.arange(1000) / 99)
packed = allfold.compress(field, error_bound=1e-2)
assert len(packed) < field.nbytes / 2
assert np.abs(allfold.decompress(packed) - field).max() <= 1e-2

total = np.full(10, MPI.COMM_WORLD.rank + 1.0)
allfold.allreduce(total)
assert (total == 3).all()
