"""What needs a process of its own: loading, the state of MPI, and the checks in ranks/."""

import re
import shutil
import subprocess
from pathlib import Path

import mpi4py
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
    [(3, ["collectives"]), (2, ["ddp", "edges", "compiled", "rendezvous"])],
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


def library_of(mpi):
    words = subprocess.check_output([f"mpicc.{mpi}", "-show"], text=True).split()
    folder = next(word[2:] for word in words if word.startswith("-L"))
    name = next(word[2:] for word in words if word.startswith("-lmpi"))
    return Path(folder, f"lib{name}.so").resolve()


def test_another_mpi_is_refused(run_python, tmp_path):
    # mpi4py's wheel looks for MPICH under a name that Debian does not give it.
    mpich = library_of("mpich")
    (tmp_path / "libmpi.so.12").symlink_to(mpich)
    env = {"MPI4PY_LIBMPI": "libmpi.so.12", "LD_LIBRARY_PATH": f"{tmp_path}:{mpich.parent}"}
    job = run_python("-c", CALL + "call()", env=env)
    assert job.returncode == 0, job.stdout
    assert "uses MPICH" in job.stdout
    assert "built for Open MPI" in job.stdout


def test_a_second_copy_of_the_same_mpi_is_refused(run_python, tmp_path):
    # Once the copy has another name inside, the loader no longer takes it for the original.
    original = library_of("openmpi")
    (tmp_path / "libmpi.so.49").write_bytes(renamed(original))
    package = shutil.copytree(Path(mpi4py.__file__).parent, tmp_path / "mpi4py")
    [extension] = package.glob("MPI.openmpi.*.so")
    extension.write_bytes(renamed(extension))
    env = {
        "PYTHONPATH": str(tmp_path),
        "LD_LIBRARY_PATH": f"{tmp_path}:{original.parent}",
        "MPI4PY_MPIABI": "openmpi",
    }
    job = run_python("-c", CALL + "import mpi4py; mpi4py.rc.initialize = False; call()", env=env)
    assert "uses Open MPI" in job.stdout
    assert re.search(r"built for Open MPI \d \(libmpi.so.40\)", job.stdout)


def renamed(library):
    return library.read_bytes().replace(b"libmpi.so.40\0", b"libmpi.so.49\0")


@pytest.mark.parametrize("parent", ["allfold", "torch"])
def test_a_forked_worker_has_its_threads(run_python, parent):
    job = run_python(Path(__file__).with_name("forked_worker.py"), parent)
    assert job.returncode == 0, job.stdout


def test_the_graph_kernels_use_pytorchs_own_threads(run_python):
    script = """
import os, torch, allfold.torch
torch.set_num_threads(2)
edges, ones = torch.randint(999, (2, 99999)), torch.ones(999, 512) + 1
before = os.listdir("/proc/self/task")
allfold.torch.generalized_rspmm(edges, edges[0], None, ones, ones)
assert os.listdir("/proc/self/task") == before
"""
    job = run_python("-c", script)
    assert job.returncode == 0, job.stdout
