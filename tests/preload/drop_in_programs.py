"""Finds or builds the programs that run under the drop-in, and reads their reports."""

import os
import re
from pathlib import Path

PLAIN_PROGRAM = Path(os.environ["ALLFOLD_TEST_PROGRAMS"]) / "plain_program"
IS_SANITIZED = os.environ["ALLFOLD_TEST_SANITIZED"] == "1"


def counts(result):
    assert result.returncode == 0, result.stderr
    lines = re.findall(r"^allfold: (\w+) served=(\d+) forwarded=(\d+)$", result.stderr, re.M)
    assert len(lines) == len({name for name, *_ in lines})
    return {name: (int(served), int(forwarded)) for name, served, forwarded in lines}


def build_fortran(launcher, family, binding, names=("fortran_program.F90",)):
    sources = [Path(__file__).parent / name for name in names]
    flags = [f"-DBINDING={binding}", "-w", "-fallow-argument-mismatch", "-ffree-line-length-none"]
    if family == "mpich":
        flags += ["-DLARGE_COUNTS", "-DALLREDUCE_INIT=MPI_Allreduce_init"]
    elif family == launcher.family and os.environ["ALLFOLD_TEST_HAS_PERSISTENT"] == "1":
        flags += ["-DALLREDUCE_INIT=MPI_Allreduce_init"]
    else:
        flags += ["-DEXTENSION", "-DALLREDUCE_INIT=MPIX_Allreduce_init"]
    if IS_SANITIZED:
        # The trampoline of an internal procedure must lie on the real stack.
        flags += ["-fsanitize=address", "--param=asan-use-after-return=0"]
    result = launcher.run(f"mpif90.{family}", *flags, *sources, "-o", "fortran")
    assert result.returncode == 0, result.stderr
    return "./fortran"
