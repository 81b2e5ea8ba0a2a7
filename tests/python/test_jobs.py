"""What needs a process of its own: loading, the state of MPI, and the checks in ranks/."""

import sysconfig
from pathlib import Path

import pytest

RANKS = Path(__file__).parent / "ranks"
CALL = """
import numpy, allfold
def call():
    try:
        allfold.allreduce(numpy.ones(1))
    except RuntimeError as error:
        print(error)
"""


@pytest.mark.parametrize(
    ("ranks", "files"),
    [(3, ["collectives"]), (2, ["ddp", "edges"])],
    ids=["numpy", "torch"],
)
def test_checks_pass_on_every_rank(run_python, ranks, files):
    paths = [RANKS / f"check_{name}.py" for name in files]
    # Through mpi4py, a rank that fails ends the job.
    job = run_python("-m", "mpi4py", "-m", "pytest", "-x", "--color=no", *paths, ranks=ranks)
    assert job.returncode == 0, job.stdout
    assert job.stdout.count(" passed") == ranks


def test_import_loads_neither_torch_nor_mpi(run_python):
    script = "import allfold, numpy; allfold.compress(numpy.ones(3), error_bound=1)"
    maps = run_python("-c", f"{script}; print(open('/proc/self/maps').read())").stdout
    assert "allfold/_core" in maps
    assert "libmpi" not in maps
    assert "libtorch" not in maps


def test_calls_before_init_and_after_finalize_are_refused(run_python):
    script = """
import mpi4py
mpi4py.rc.initialize = False
call()
mpi4py.MPI.Init()
call()
mpi4py.MPI.Finalize()
call()
"""
    assert run_python("-c", CALL + script).stdout.splitlines() == [
        "MPI has not been initialized: call MPI.Init()",
        "MPI has been finalized",
    ]


def test_another_mpi_is_refused(run_python, tmp_path):
    # mpi4py's wheel looks for MPICH under a name that Debian does not give it.
    mpich = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libmpich.so.12")
    (tmp_path / "libmpi.so.12").symlink_to(mpich)
    env = {"MPI4PY_LIBMPI": "libmpi.so.12", "LD_LIBRARY_PATH": str(tmp_path)}
    job = run_python("-c", CALL + "call()", env=env)
    assert job.returncode == 0, job.stdout
    assert "mpi4py uses MPICH" in job.stdout
    assert "built for another library, Open MPI" in job.stdout
