"""These tests are for the installed package: `build/venv/bin/pytest tests/python`."""

import os
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def run_python(mpi_settings):
    """Runs this Python with the arguments, on `ranks` ranks, under `launcher`, or alone."""

    def run(*arguments, ranks=None, launcher=(), env=None):
        mpiexec = os.environ.get("ALLFOLD_TEST_MPIEXEC", "mpiexec")
        if ranks is not None:
            launcher = [mpiexec, "--timeout", "240", "-n", str(ranks)]
        settings = mpi_settings | {
            "GLOO_SOCKET_IFNAME": "lo",
            "MASTER_ADDR": "127.0.0.1",
            "OMP_NUM_THREADS": "1",
        }
        return subprocess.run(
            [*launcher, sys.executable, *map(str, arguments)],
            env=os.environ | settings | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )

    return run
