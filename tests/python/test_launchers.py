"""Processes that MPI did not join into one job must not run as jobs of one rank."""

import shutil

import pytest

# Prints one line in one write, since ranks share a stream.
REPORT = """
import os, numpy, allfold
from mpi4py import MPI
def outcome(comm):
    try:
        allfold.allreduce(numpy.ones(1), comm)
    except RuntimeError as error:
        return str(error)
    return "ran"
outcomes = [outcome(comm) for comm in (None, MPI.COMM_WORLD.Dup(), MPI.COMM_SELF)]
os.write(1, ("|".join(["outcome", *outcomes]) + "\\n").encode())
"""
TORCHRUN = {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "3"}
SRUN = {"SLURM_STEP_NUM_TASKS": "3"}


def outcomes(job):
    assert job.returncode == 0, job.stdout
    return [line.split("|")[1:] for line in job.stdout.splitlines() if line.startswith("outcome|")]


def assert_refused(job, processes, cause):
    assert len(outcomes(job)) == processes
    for world, duplicate, alone in outcomes(job):
        assert cause in world
        assert "mpiexec of Open MPI" in world
        assert (duplicate, alone) == (world, "ran")


def as_child(prelude):
    return f"{prelude}import subprocess, sys; subprocess.run([sys.executable, '-c', {REPORT!r}])"


@pytest.mark.parametrize("script", [REPORT, as_child("")], ids=["directly", "through a wrapper"])
def test_the_other_mpis_launcher_is_refused(run_python, script):
    mpiexec = shutil.which("mpiexec.mpich") or pytest.skip("only one MPI is installed")
    job = run_python("-c", script, launcher=[mpiexec, "-n", "2"])
    assert_refused(job, 2, "started 2 processes, but each is alone in MPI_COMM_WORLD: it belongs")


def test_the_hook_and_its_process_group_refuse_torchrun(run_python):
    script = """
from allfold.torch import ddp
for start in ddp.HookState, ddp.init_process_group:
    try:
        start()
    except RuntimeError as error:
        print(error)
"""
    assert run_python("-c", script, env=TORCHRUN).stdout.count("torchrun started 3 processes") == 2


def test_the_tasks_of_an_srun_that_mpi_cannot_join_are_refused(run_python):
    assert_refused(run_python("-c", REPORT, env=SRUN), 1, "srun started 3 processes")


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (REPORT, {"env": {"SLURM_NTASKS": "3", "WORLD_SIZE": "3"}}),
        (REPORT, {"env": SRUN | {"PMI_SIZE": "1"}}),
        (REPORT, {"env": SRUN, "ranks": 1}),
        (
            as_child("import mpi4py; mpi4py.rc.initialize = False; import mpi4py.MPI; "),
            {"env": {"PMI_SIZE": "3"}},
        ),
        (as_child("import torch; "), {"env": TORCHRUN}),
        (
            f"import pty, sys; pty.spawn([sys.executable, '-c', {REPORT!r}])",
            {"env": SRUN | {"SLURM_PTY_PORT": "1"}},
        ),
    ],
    ids=[
        "a batch script",
        "a launcher of one process",
        "mpiexec in a task of srun",
        "the child of an MPI rank",
        "the child of a rank of torchrun",
        "the shell of srun --pty",
    ],
)
def test_a_process_that_is_meant_to_be_alone_runs(run_python, script, options):
    assert outcomes(run_python("-c", script, **options)) == [["ran"] * 3]
