import contextlib
import os
import signal
from pathlib import Path

import pytest

PROGRAMS = Path(os.environ["ALLFOLD_TEST_PROGRAMS"])


def test_a_killed_job_leaves_no_shared_memory(launcher):
    job = launcher.start(
        PROGRAMS / "diagnosis_test", "--gtest_filter=Job.ReducesUntilItIsKilled", ranks=2
    )
    processes = []
    for line in job.stderr:
        if line.startswith("process "):
            processes.append(int(line.split()[1]))
        if len(processes) == 2:
            break
    maps = [Path(f"/proc/{process}/maps").read_text() for process in processes]
    for process in processes:
        with contextlib.suppress(ProcessLookupError):  # The launcher may be quicker.
            os.kill(process, signal.SIGKILL)
    assert launcher.finish(job).returncode != 0
    segments = {
        word.rsplit("/")[-1] for text in maps for word in text.split() if "/allfold-" in word
    }
    assert segments
    assert not [name for name in segments if Path("/dev/shm", name).exists()]


def with_setting_on_rank_1(launcher, setting, *command):
    return launcher.run(*command, ":", "-n", 1, "env", setting, *command, ranks=1)


@pytest.mark.parametrize(
    "setting", ["REPRODUCIBLE=1", "PRETEND_NODES=1", "CHECK=1", "TIMEOUT=30", "ERROR_BOUND=0"]
)
def test_the_api_refuses_settings_that_differ(launcher, setting):
    command = PROGRAMS / "diagnosis_test", "--gtest_filter=Job.RefusesSettingsThatDiffer"
    result = with_setting_on_rank_1(launcher, f"ALLFOLD_{setting}", *command)
    assert result.returncode == 0, result.stderr
    assert "1 test from" in result.stdout


def test_the_drop_in_refuses_settings_that_differ(launcher):
    command = launcher.allfold, "run", PROGRAMS / "plain_program", "sums"
    result = with_setting_on_rank_1(launcher, "ALLFOLD_DISABLE=allreduce", *command)
    assert result.returncode != 0
    assert "ALLFOLD_DISABLE must be the same on all ranks" in result.stderr
