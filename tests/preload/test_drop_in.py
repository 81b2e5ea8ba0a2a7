import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from drop_in_programs import IS_SANITIZED, PLAIN_PROGRAM, build_fortran, counts

needs_plain_build = pytest.mark.skipif(IS_SANITIZED, reason="Python is not built with ASan")

MPI4PY_PROGRAM = """
import numpy as np
from mpi4py import MPI
world = MPI.COMM_WORLD
data = np.arange(100000.0)
world.Allreduce(MPI.IN_PLACE, data)
assert (data == world.size * np.arange(100000.0)).all()

def keep_left(left, right, datatype):
    right[:] = left
first = np.array([world.rank + 5])
world.Allreduce(MPI.IN_PLACE, first, MPI.Op.Create(keep_left, commute=False))
assert first[0] == 5
MPI.MAX.Reduce_local(np.array([9]), first)
assert first[0] == 9
"""


@pytest.fixture
def scenario(allfold):
    def run(name, ranks=2, **env):
        return allfold("run", PLAIN_PROGRAM, name, ranks=ranks, env={"ALLFOLD_REPORT": "1"} | env)

    return run


@pytest.mark.parametrize("ranks", [1, 3])
def test_an_unchanged_program_is_served(scenario, ranks):
    assert counts(scenario("sums", ranks)) == {"MPI_Allreduce": (3, 0), "MPI_Reduce_local": (1, 0)}


def test_the_report_has_bytes_and_time_as_text_and_as_json(scenario):
    result = scenario("sums", ALLFOLD_REPORT="0", ALLFOLD_REPORT_JSON="my report.json")
    assert "allfold: cost of MPI_Allreduce: calls=3 bytes=212 seconds=" in result.stderr
    report = json.loads(Path("my report.json").read_text())
    allreduce = report["functions"]["MPI_Allreduce"]
    assert 0 < allreduce.pop("seconds") < 60
    assert allreduce == {"calls": 3, "bytes": 212, "served": 3, "forwarded": 0, "reasons": {}}
    assert (report["format"], report["functions"]["MPI_Reduce_local"]["bytes"]) == (1, 4)


@pytest.mark.parametrize("disabled", ["", "MPI_Reduce_local"])
def test_the_report_gives_the_share_of_time_that_was_served(scenario, disabled):
    result = scenario("sums", ALLFOLD_DISABLE=disabled, ALLFOLD_REPORT_JSON="report.json")
    report = json.loads(Path("report.json").read_text())
    seconds = {name: cost["seconds"] for name, cost in report["functions"].items()}
    assert seconds["set-up"] > 0
    assert report["seconds"] == pytest.approx(sum(seconds.values()), abs=1e-8)
    served = report["seconds"] - seconds.get(disabled, 0)
    assert report["served_seconds"] == pytest.approx(served, abs=1e-8)
    assert re.search(r"allfold: [\d.]+% of the [\d.]+ seconds in these calls was", result.stderr)


def test_the_report_counts_no_bytes_for_a_refused_call(scenario):
    result = scenario("errors")
    assert re.search(r"cost of MPI_Allreduce: calls=\d+ bytes=212 ", result.stderr)


def test_nothing_is_printed_unasked(scenario):
    result = scenario("sums", ALLFOLD_REPORT="0")
    assert (result.returncode, result.stderr) == (0, "")


def test_a_function_is_switched_off_by_name(scenario):
    result = scenario("nonblocking", ALLFOLD_DISABLE="MPI_Iallreduce")
    assert counts(result) == {"MPI_Allreduce": (1, 0), "MPI_Iallreduce": (0, 1)}
    assert "MPI_Iallreduce: switched off" in result.stderr


def test_sessions_need_no_world_and_report_at_the_last_end(allfold):
    program = PLAIN_PROGRAM.with_name("session_program")
    result = allfold("run", program, ranks=2, env={"ALLFOLD_REPORT": "1"})
    if result.returncode == 77:
        pytest.skip("this MPI has no sessions")
    assert counts(result) == {"MPI_Allreduce": (18, 62), "MPI_Iallreduce": (0, 2)}


def test_mpi_may_start_again_after_its_last_session(allfold, launcher):
    program = PLAIN_PROGRAM.with_name("session_program")
    if launcher.run(program, "idle").returncode != 0:
        pytest.skip("this MPI cannot start twice")
    result = allfold("run", program, "twice", ranks=2, env={"ALLFOLD_REPORT": "1"})
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("MPI_Allreduce served=18 forwarded=62") == 2


@pytest.mark.parametrize("binding", [1, 2, 3], ids=["mpif.h", "mpi", "mpi_f08"])
def test_every_fortran_routine_reaches_allfold(allfold, launcher, binding):
    program = build_fortran(launcher, launcher.family, binding)
    result = allfold("run", program, ranks=2, env={"ALLFOLD_REPORT": "1"})
    once = """Reduce Reduce_scatter Reduce_scatter_block Scan Exscan Reduce_local Bcast Gather
        Gatherv Scatter Scatterv Allgather Allgatherv Ireduce Ireduce_scatter
        Ireduce_scatter_block Iscan Iexscan Allreduce_init Alltoall Ialltoallv Barrier Ibarrier"""
    expected = dict.fromkeys(once.split(), 1) | {"Allreduce": 4, "Iallreduce": 9}
    assert {name[4:]: sum(calls) for name, calls in counts(result).items()} == expected


@needs_plain_build
@pytest.mark.parametrize("binding", [1, 3], ids=["mpif.h", "mpi_f08"])
def test_a_fortran_program_of_the_other_mpi_is_refused(allfold, launcher, binding):
    other = "mpich" if launcher.family == "openmpi" else "openmpi"
    result = allfold("run", build_fortran(launcher, other, binding))
    assert result.returncode == 1
    assert "but this Allfold was built for" in result.stderr


@needs_plain_build
def test_loading_does_nothing(allfold):
    result = allfold("run", "cat", "/proc/self/maps", env={"ALLFOLD_REPORT": "maybe"})
    assert (result.returncode, result.stderr) == (0, "")
    assert "liballfold_preload" in result.stdout
    assert "libhwy" not in result.stdout  # Its constructor takes milliseconds.


def test_short_lived_communicators_are_forwarded_until_a_team_is_idle(scenario):
    result = scenario("short_lived")
    assert counts(result) == {"MPI_Allreduce": (6, 14)}
    assert "pay for its set-up" in result.stderr


def test_more_communicators_than_segments_still_work(scenario):
    served, forwarded = counts(scenario("many_communicators"))["MPI_Allreduce"]
    assert served >= 64 * 9
    assert served + forwarded == 70 * 40


def test_all_ranks_do_without_shared_memory_if_one_cannot_have_it(scenario):
    assert sum(counts(scenario("no_shared_memory", 3))["MPI_Allreduce"]) == 3


def test_intercommunicators_are_forwarded_without_the_native_faults(scenario):
    assert counts(scenario("intercommunicator", 3)) == {"MPI_Allreduce": (0, 1)}


def test_errors_reach_the_handler_with_their_class_and_cause(scenario):
    result = scenario("errors")
    assert result.returncode == 0, result.stderr
    assert "allfold: MPI_Allreduce: op bit_or does not support type float64" in result.stderr


def test_the_default_handler_ends_the_program(scenario):
    result = scenario("fatal_error", ranks=None)
    assert result.returncode != 0
    assert "the send buffer is null" in result.stderr


def test_a_bad_setting_is_named(scenario):
    result = scenario("sums", ranks=None, ALLFOLD_REPORT="maybe")
    assert result.returncode == 1
    assert "ALLFOLD_REPORT is 'maybe'" in result.stderr


@needs_plain_build
def test_mpi4py_is_served_or_its_other_mpi_is_refused(allfold, launcher):
    env = {"ALLFOLD_REPORT": "1"}
    command = ["run", sys.executable, "-c", MPI4PY_PROGRAM]
    if launcher.family == "openmpi":  # Debian builds mpi4py for it.
        result = allfold(*command, ranks=2, env=env)
        assert counts(result) == {"MPI_Allreduce": (2, 0), "MPI_Reduce_local": (1, 0)}
    else:
        result = allfold(*command, env=env)
        assert result.returncode == 1
        assert re.search(r"uses Open MPI \d.*built for MPICH \d", result.stderr)


@needs_plain_build
def test_a_c_program_of_the_other_mpi_is_refused(allfold, launcher):
    other = "mpich" if launcher.family == "openmpi" else "openmpi"
    source = Path(__file__).with_name("plain_program.c")
    assert launcher.run(f"mpicc.{other}", source, "-o", "other").returncode == 0
    result = allfold("run", "./other", "sums")
    assert result.returncode == 1
    assert "Open MPI" in result.stderr
    assert "MPICH" in result.stderr


@needs_plain_build
def test_arguments_and_status_pass_through_a_program_without_mpi(allfold):
    result = allfold("run", "sh", "-c", 'printf "%s|" "$@"; exit 7', "sh", "--help", "a b", "--")
    assert (result.returncode, result.stdout, result.stderr) == (7, "--help|a b|--|", "")


def test_a_missing_program_is_named(allfold):
    result = allfold("run", "./absent")
    assert result.returncode == 127
    assert "cannot run './absent'" in result.stderr


def test_allfold_may_live_in_a_path_with_spaces(launcher, tmp_path):
    build = Path(launcher.allfold).parents[1]
    for folder in ("bin", "lib"):
        shutil.copytree(build / folder, tmp_path / "my tools" / folder)
    command = [tmp_path / "my tools/bin/allfold", "run", PLAIN_PROGRAM, "sums"]
    assert "MPI_Allreduce" in counts(launcher.run(*command, env={"ALLFOLD_REPORT": "1"}))


@needs_plain_build
def test_the_program_keeps_all_its_cores_under_openmp_binding(allfold):
    script = "import os; print(len(os.sched_getaffinity(0)))"
    result = allfold("run", sys.executable, "-c", script, env={"OMP_PROC_BIND": "true"})
    assert int(result.stdout) == len(os.sched_getaffinity(0))
