"""Starts programs, alone or under the build's launcher. CTest passes the paths by environment."""

import os
import subprocess
import tempfile

import pytest


class Launcher:
    """Runs commands. `ranks=None` means without a launcher."""

    def __init__(self, env):
        self.allfold = os.environ["ALLFOLD_TEST_COMMAND"]
        self.mpiexec = os.environ["ALLFOLD_TEST_MPIEXEC"]
        self.family = os.environ["ALLFOLD_TEST_MPI_FAMILY"]
        self.env = os.environ | env

    def start(self, *command, ranks=None, env=None, **options):
        prefix = [] if ranks is None else [self.mpiexec, "-n", ranks]
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [str(word) for word in (*prefix, *command)],
            env=self.env | (env or {}),
            text=True,
            **streams | options,
        )

    def finish(self, process, timeout=60):
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # A launcher passes this on to its ranks.
            raise
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *command, **options):
        return self.finish(self.start(*command, **options))


@pytest.fixture(scope="session")
def mpi_settings():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield {
            "OMPI_ALLOW_RUN_AS_ROOT": "1",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1",
            "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
            # These spare Open MPI a search for network cards, a daemon, and a wait after a failure.
            "OMPI_MCA_pml": "ob1",
            "OMPI_MCA_btl": "self,vader",
            "OMPI_MCA_ess_singleton_isolated": "1",
            "OMPI_MCA_odls_base_sigkill_timeout": "0",
            # A job that ends removes Open MPI's common folder, under another that is starting.
            "OMPI_MCA_orte_tmpdir_base": folder,
            "ASAN_OPTIONS": "detect_leaks=0",  # Both MPIs leak.
        }


@pytest.fixture(scope="session")
def launcher(mpi_settings):
    return Launcher(mpi_settings)


@pytest.fixture
def allfold(launcher, tmp_path, monkeypatch):
    """Runs `allfold ARGUMENTS...` in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **options: launcher.run(launcher.allfold, *arguments, **options)
