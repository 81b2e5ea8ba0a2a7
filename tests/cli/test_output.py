"""What the command prints."""

import os
import re
import select

import numpy as np
import pytest


def test_help_and_version_need_no_launcher(allfold):
    assert "reduce" in allfold("--help").stdout
    assert "--index-out" in allfold("reduce", "--help").stdout
    assert re.match(r"allfold \d+\.\d+\.\d+", allfold("--version").stdout)


def test_info_shows_the_mpi_the_target_and_the_settings(allfold, launcher):
    text = allfold("info", env={"ALLFOLD_SIMD": "reference"}).stdout
    assert {"openmpi": "Open MPI", "mpich": "MPICH"}[launcher.family] in text
    assert re.search(r"SIMD +reference", text)
    assert "ALLFOLD_SIMD=reference" in text


@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.parametrize("is_logged", [False, True])
def test_progress_shows_only_if_errors_go_to_a_terminal(allfold, ranks, is_logged):
    np.save("a.npy", np.zeros(3))
    screen, terminal = os.openpty()
    streams = {"stdout": terminal} | ({} if is_logged else {"stderr": terminal})
    arguments = ["reduce", "--op", "sum", "a.npy", "-o", "out.npy"]
    done = allfold(*arguments, ranks=ranks, env={"TERM": "xterm"}, **streams)
    shown = os.read(screen, 4096) if select.select([screen], [], [], 0.05)[0] else b""
    os.close(terminal)
    os.close(screen)
    assert done.returncode == 0
    assert not done.stderr
    assert (b"100%" in shown) != is_logged
