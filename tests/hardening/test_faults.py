"""Faults of a cluster. ALLFOLD_TEST_THOROUGH=1 fails every allocation in every setting."""

import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(os.environ["ALLFOLD_TEST_PROGRAMS"])
IS_THOROUGH = os.environ.get("ALLFOLD_TEST_THOROUGH") == "1"

needs_mounts = pytest.mark.skipif(
    subprocess.run("unshare -rm mount -t tmpfs none /dev/shm", shell=True).returncode != 0,
    reason="this user cannot make a mount namespace",
)


def on_small_disk(folder, size, script):
    """A command that runs the script, where only it sees a file system of that size."""
    mount = f'mount -t tmpfs -o size={size} none "$0" && {script}'
    return ["unshare", "-rm", "sh", "-c", mount, folder]


def is_running(process):
    try:
        return ") Z " not in Path(f"/proc/{process}/stat").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("nodes", ["", "2"], ids=["one node", "two nodes"])
def test_a_killed_rank_ends_the_job_and_leaves_nothing(launcher, nodes):
    command = [launcher.allfold, "run", PROGRAMS / "soak", 10**5]
    job = launcher.start(*command, ranks=3, env={"ALLFOLD_PRETEND_NODES": nodes})
    ranks = [int(job.stdout.readline().split()[-1]) for _ in range(3)]
    assert "memfd:/allfold" in "".join(Path(f"/proc/{rank}/maps").read_text() for rank in ranks)
    os.kill(ranks[1], signal.SIGKILL)
    assert launcher.finish(job, timeout=20).returncode != 0
    deadline = time.monotonic() + 10
    # Another test's job may hold such a name for a moment.
    while any(map(is_running, ranks)) or any(Path("/dev/shm").glob("allfold-*")):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    "env",
    [
        {},
        {"ALLFOLD_PRETEND_NODES": "1"},
        {"ALLFOLD_PRETEND_NODES": "1", "ALLFOLD_ERROR_BOUND": "0"},
    ],
    ids=["one node", "two nodes", "compressed"],
)
def test_a_failed_allocation_is_survived_or_reported(allfold, launcher, env):
    def starve(number):
        return allfold("run", PROGRAMS / "starved", number, ranks=2, env=env)

    total = int(re.search(r"right results after (\d+)", starve(0).stdout)[1])
    numbers = range(total, 0, -1 if IS_THOROUGH else -total // 10)
    outcomes = {"refused": 0, "survived": 0, "faults": []}
    for number in numbers:
        result = starve(number)
        log = Path("victim.log").read_text()
        if result.returncode == 0 and "right results" in result.stdout:
            outcomes["survived"] += 1
        elif result.returncode > 0 and re.search("allfold: MPI_.*\nrefused with .*_NO_MEM", log):
            outcomes["refused"] += 1
        else:
            outcomes["faults"].append((number, result.returncode, result.stdout, log[-300:]))
    print(env, outcomes)
    assert outcomes["faults"] == []
    assert outcomes["refused"] > 0


@needs_mounts
@pytest.mark.parametrize("has_memfd", [True, False])
def test_a_full_dev_shm_changes_no_result(launcher, tmp_path, has_memfd):
    # The MPIs themselves must do without it.
    env = {
        "OMPI_MCA_btl_vader_backing_directory": str(tmp_path),
        "OMPI_MCA_osc_sm_backing_directory": str(tmp_path),
        "OMPI_MCA_osc_rdma_backing_directory": str(tmp_path),
        "ALLFOLD_REPORT": "1",
    }
    if launcher.family != "openmpi":
        pytest.skip("MPICH itself needs /dev/shm")
    if not has_memfd:
        env["STARVED_OF_MEMFD"] = "1"
    job = [launcher.mpiexec, "-n", 2, launcher.allfold, "run", PROGRAMS / "starved", 0]
    script = '"$@" && ! ls /dev/shm | grep allfold'
    result = launcher.run(*on_small_disk("/dev/shm", "4k", script), *job, env=env)
    assert result.returncode == 0, result.stderr
    assert "right results" in result.stdout
    assert "MPI_Allreduce served=6 " in result.stderr


WRITERS = {
    "out.npy": ["reduce", "--op", "sum", "a.npy", "a.npy"],
    "out.nc": ["reduce", "--op", "sum", "--var", "v", "classic.nc"],
    "out.nc4": ["reduce", "--op", "sum", "--var", "v", "hdf5.nc"],
    "out.afz": ["compress", "--abs", "0", "a.npy"],
    "restored.npy": ["decompress", "a.afz"],
    "out.tuning": ["tune", "--seconds", "0.01"],
}


@needs_mounts
@pytest.mark.parametrize("output", WRITERS)
def test_a_full_disk_is_named_and_the_older_file_survives(allfold, launcher, output):
    values = np.random.default_rng(1).random(100000)
    np.save("a.npy", values)
    assert allfold("compress", "--abs", "0", "a.npy", "-o", "a.afz").returncode == 0
    if ".nc" in output:
        netcdf = pytest.importorskip("netCDF4")
        with netcdf.Dataset(
            WRITERS[output][-1], "w", format="NETCDF4" if "4" in output else "NETCDF3_CLASSIC"
        ) as file:
            file.createDimension("x", values.size)
            file.createVariable("v", "f8", ("x",))[:] = values
    Path("disk").mkdir()
    is_tune = output == "out.tuning"
    command = [launcher.mpiexec, "-n", 2] * is_tune + [launcher.allfold, *WRITERS[output]]
    script = f'echo older >disk/{output}; "$@"; echo status $?; ls -A disk; cat disk/{output}'
    disk = on_small_disk("disk", "4k" if is_tune else "64k", script)
    result = launcher.run(*disk, *command, "-o", f"disk/{output}")
    assert result.stdout.splitlines()[-3:] == ["status 1", output, "older"], result.stderr
    assert re.search(f"disk/{output}: .*No space left on device", result.stderr)


SHORT_BENCH = ["bench", "--quick", "--max-size", "8", "allreduce float sum"]
INTO_FULL_DEVICE = ["sh", "-c", 'exec "$@" >/dev/full', "sh"]


@pytest.mark.parametrize("arguments", [["info"], SHORT_BENCH, [*SHORT_BENCH, "--json"]], ids=str)
def test_lost_standard_output_is_a_failure(launcher, arguments):
    result = launcher.run(*INTO_FULL_DEVICE, launcher.allfold, *arguments)
    assert result.returncode == 1
    assert "cannot write the standard output: No space left on device" in result.stderr


def test_a_rank_that_fails_in_its_last_step_ends_the_job(launcher):
    # Rank 0 fails as it prints the results, when the other rank has nothing left to do.
    command = [*INTO_FULL_DEVICE, launcher.allfold, *SHORT_BENCH, "--json"]
    for _ in range(10):
        assert launcher.run(*command, ranks=2).returncode > 0


@needs_mounts
def test_a_report_that_cannot_be_written_does_not_fail_the_job(launcher, tmp_path):
    report = tmp_path / "report.json"
    script = 'echo older >"$0"/report.json; "$@"; echo status $?; cat "$0"/*'
    job = [launcher.allfold, "run", PROGRAMS / "plain_program", "sums"]
    env = {"ALLFOLD_REPORT_JSON": str(report)}
    result = launcher.run(*on_small_disk(tmp_path, "4k", script), *job, env=env)
    assert result.stdout.splitlines() == ["status 0", "older"]
    assert f"cannot write {report}: No space left on device" in result.stderr
