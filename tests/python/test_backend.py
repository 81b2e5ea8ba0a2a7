"""The back end of torch.distributed: the checks in group_ranks/, faults, and torchrun itself."""

import json
import re
import signal
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TORCHRUN = "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
ON_LOOPBACK = {"UCX_TLS": "tcp,self", "UCX_NET_DEVICES": "lo"}
TWO_NODES = {"ALLFOLD_PRETEND_NODES": "2,1"} | ON_LOOPBACK

CLEAN, KILLED = (0, ""), (-signal.SIGKILL, "")
LOST = 1, "rank 2 has died, left the group"
LATE = 1, "Timed out waiting 500ms for rank 2"
DIFFERS = 1, r"rank \d (differs|has \d+ bytes|sent)"
INTERRUPTED = -signal.SIGINT, "KeyboardInterrupt"
ENDINGS = {
    "killed_before": [LOST, LOST, KILLED],
    "killed_during": [LOST, LOST, KILLED],
    "killed_with_a_forked_child": [LOST, LOST, KILLED],
    "left": [LOST, LOST, CLEAN],
    "left_after_its_part": [CLEAN] * 3,
    "late": [LATE] * 3,
    "late_for_a_message": [LATE, LATE, CLEAN],
    "late_for_a_monitored_barrier": [(1, "Rank 2 failed to pass monitoredBarrier")] * 2 + [CLEAN],
    "other_length": [DIFFERS] * 3,
    "other_type": [DIFFERS] * 3,
    "other_call": [DIFFERS] * 3,
    "long_message": [(1, "rank 2 sent more than the 12 bytes")] * 3,
    "failure_in_backward": [LOST, LOST, CLEAN],
    "ctrl_c": [INTERRUPTED, (None, "KeyboardInterrupt|interrupted"), CLEAN],
    "ctrl_c_in_a_work": [INTERRUPTED, CLEAN, CLEAN],
    "pending_at_exit": [(0, "")] * 3,
    "used_in_a_child": [CLEAN] * 3,
    "started_again": [CLEAN] * 3,
    "absent_from_a_new_group": [(1, "for rank 2 to join")] * 2 + [CLEAN],
}


@pytest.mark.parametrize(
    ("ranks", "env", "files"),
    [
        (2, {}, ["calls", "training", "feedback"]),
        (3, TWO_NODES, ["calls", "training", "feedback"]),
        (4, {}, ["calls", "training"]),
    ],
    ids=["2 ranks", "3 ranks on two nodes", "4 ranks"],
)
def test_checks_pass_on_every_rank(run_python, ranks, env, files):
    paths = [HERE / "group_ranks" / f"check_{name}.py" for name in files]
    job = run_python(
        *TORCHRUN, f"--nproc-per-node={ranks}", "-m", "pytest", "-x", "--color=no", *paths, env=env
    )
    assert job.returncode == 0, job.stdout
    assert job.stdout.count(" passed") == ranks


@pytest.fixture(scope="module", params=[{}, TWO_NODES], ids=["one node", "two nodes"])
def endings(request, run_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    job = run_python(HERE / "group_faults.py", folder, *ENDINGS, env=request.param)
    assert job.returncode == 0, job.stdout
    assert not list(Path("/dev/shm").glob("allfold-*"))
    return json.loads((folder / "endings.json").read_text())


@pytest.mark.parametrize("scenario", ENDINGS)
def test_every_rank_ends_as_it_should(endings, scenario):
    for (status, log), (expected, words) in zip(endings[scenario], ENDINGS[scenario], strict=True):
        assert expected in (status, None), log
        assert re.search(words, log), log


def test_torchrun_restarts_a_job_whose_rank_was_killed(run_python):
    script = """
import os, torch, torch.distributed as dist
dist.init_process_group("cpu:allfold")
if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0" and dist.get_rank() == 1:
    os.kill(os.getpid(), 9)
dist.all_reduce(mine := torch.ones(1))
os.write(1, f"the sum is {mine.item()}\\n".encode())
"""
    job = run_python(
        *TORCHRUN,
        "--nproc-per-node=2",
        "--max-restarts=1",
        "--no-python",
        sys.executable,
        "-c",
        script,
    )
    assert job.returncode == 0, job.stdout
    assert job.stdout.count("the sum is 2.0") == 2


def test_a_group_across_nodes_says_what_to_install(run_python, tmp_path):
    (tmp_path / "libucp.so.0").touch()
    script = "import torch.distributed as dist; dist.init_process_group('allfold')"
    env = {"ALLFOLD_PRETEND_NODES": "1", "LD_LIBRARY_PATH": str(tmp_path)}
    job = run_python(
        *TORCHRUN, "--nproc-per-node=2", "--no-python", sys.executable, "-c", script, env=env
    )
    assert job.returncode != 0
    assert "needs UCX 1.10 or later. Install libucx0" in job.stdout
