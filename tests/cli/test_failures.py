"""A failure is named once, ends every rank, and leaves the files as they were."""

import contextlib
import os
import resource
import shutil
import signal
import time
from pathlib import Path

import netCDF4
import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("files")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.zeros((2, 3), "f4"))
    np.save("turned.npy", np.zeros((3, 2), "f4"))
    np.save("complex.npy", np.zeros((2, 3), "c8"))
    for name in ("big.npy", "other.npy"):
        np.lib.format.open_memmap(name, "w+", "u1", (2**26,))
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-1])
    Path("out.npy").write_text("precious")
    os.mkfifo("pipe")
    before = set(tmp_path.iterdir())
    yield
    assert set(tmp_path.iterdir()) == before
    assert Path("out.npy").read_text() == "precious"


def assert_fails_once(done, words):
    assert done.returncode != 0
    assert done.stderr.count("allfold: ") == 1, done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("sum a.npy absent.npy -o out.npy", "absent.npy: cannot open the file: No such file"),
        ("sum a.npy pipe -o out.npy", "pipe: this is a pipe"),
        ("sum a.npy complex.npy -o out.npy", "has dtype complex64, but a.npy has dtype float32"),
        ("replace a.npy -o out.npy", "--op is 'replace', but must be sum"),
        ("bit_or a.npy -o out.npy", "does not support the files' type, float32"),
        ("minloc complex.npy -o out.npy", "does not support the files' type, complex64"),
        ("sum a.npy -o out.npy --index-out at.npy", "--index-out needs --op minloc or maxloc"),
        ("minloc a.npy -o new.npy --index-out ./new.npy", "the same file"),
        ("minloc a.npy -o out.npy --index-out absent/at.npy", "absent/at.npy: cannot create"),
        ("sum a.npy -o ./a.npy", "also an input"),
        ("sum a.npy -o out.h5", "out.h5: this would hold .npy data under another format's name"),
        ("minloc a.npy -o out.npy --index-out at.afz", "at.afz: this would hold .npy data"),
        ("sum a.npy -o pipe", "the output is a pipe"),
    ],
)
def test_bad_input_is_named(allfold, arguments, words):
    assert_fails_once(allfold("reduce", "--op", *arguments.split()), words)


@pytest.mark.parametrize(
    ("last", "words", "status"),
    [
        ("turned.npy", "turned.npy has shape (3, 2), but a.npy has shape (2, 3)", 1),
        ("cut.npy", "cut.npy: the file is truncated", 1),
        ("--bogus", "--bogus", 2),
    ],
)
def test_every_rank_fails(launcher, last, words, status):
    command = [launcher.allfold, "reduce", "--op", "sum", "-o", "out.npy", "a.npy", "a.npy", last]
    done = launcher.run("sh", "-c", '"$@"; echo $?', "sh", *command, ranks=3)
    assert done.stdout.split() == [str(status)] * 3
    assert done.stderr.count(words) == 1


def test_lack_of_space_is_reported(allfold):
    limit = (resource.RLIMIT_FSIZE, (2**25, 2**25))
    arguments = ["reduce", "--op", "max", "big.npy", "-o", "out.npy"]
    done = allfold(*arguments, preexec_fn=lambda: resource.setrlimit(*limit))
    assert_fails_once(done, "out.npy: cannot write 67108992 bytes")


def open_files(process):
    """What a process and its descendants have open."""
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{process}/task/{process}/children").read_text().split():
            yield from open_files(child)
        for descriptor in Path(f"/proc/{process}/fd").iterdir():
            yield descriptor.readlink()


def start_long_fold(launcher, ranks):
    """Returns once the output is begun, which is after the inputs were checked."""
    arguments = ["reduce", "--op", "max", *["big.npy"] * 800, "other.npy", "-o", "out.npy"]
    process = launcher.start(launcher.allfold, *arguments, ranks=ranks)
    while not any(
        file.parent == Path.cwd() and file.suffix != ".npy" for file in open_files(process.pid)
    ):
        assert process.poll() is None
        time.sleep(0.01)
    return process


def test_a_file_cut_during_the_run_stops_all_ranks(launcher):
    process = start_long_fold(launcher, ranks=2)
    os.truncate("other.npy", 1000)
    assert_fails_once(launcher.finish(process), "other.npy: the file")


def test_a_killed_run_leaves_no_file(launcher):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no O_TMPFILE")
    process = start_long_fold(launcher, ranks=None)
    process.kill()
    assert launcher.finish(process).returncode == -9


@pytest.mark.parametrize(
    ("name", "ranks"),
    [("INT", None), ("TERM", None), ("HUP", None), ("KILL", None), ("INT", 2), ("TERM", 2)],
)
def test_a_signal_leaves_no_temporary_file(launcher, tmp_path_factory, name, ranks):
    source = tmp_path_factory.mktemp("input") / "big.nc"
    with netCDF4.Dataset(source, "w") as file:
        file.createDimension("x", 2**24)
        file.createVariable("v", "u1", ("x",), chunksizes=[2**18])
    # The result is netCDF-4, which has a name while it is written.
    arguments = ["reduce", "--op", "max", "--var", "v", *[source] * 200, "-o", "out.nc"]
    # A shell that ran this in the background would have left SIGINT ignored, and UCX takes SIGHUP
    # as a request for more logging.
    plain_signals = ["env", "--default-signal", "UCX_DEBUG_SIGNO=0"]
    process = launcher.start(*plain_signals, launcher.allfold, *arguments, ranks=ranks)
    while not list(Path().glob(".allfold-*")):
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.Signals["SIG" + name])
    process.wait(60)
    assert ranks or name == "KILL" or not list(Path().glob(".allfold-*"))
    launcher.finish(process)
    deadline = time.monotonic() + 30
    while list(Path().glob(".allfold-*")) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not list(Path().glob(".allfold-*"))


def test_the_other_launcher_is_refused(launcher):
    other = shutil.which("mpiexec.mpich" if launcher.family == "openmpi" else "mpiexec.openmpi")
    if other is None:
        pytest.skip("only one MPI is installed")
    arguments = ["reduce", "--op", "sum", "a.npy", "-o", "out.npy"]
    done = launcher.run(other, "-n", 2, launcher.allfold, *arguments)
    assert done.returncode != 0
    # MPICH 5 notices for itself.
    assert "belongs to another MPI" in done.stderr or "Fatal error in internal_Init" in done.stderr


def test_a_usage_error_is_named_under_a_launcher_of_separate_jobs(launcher):
    torchrun = ["env", "TORCHELASTIC_RUN_ID=none", "WORLD_SIZE=2"]
    done = launcher.run(*torchrun, launcher.allfold, "compress", "--no-such-option")
    assert done.returncode == 2
    assert done.stderr == launcher.run(launcher.allfold, "compress", "--no-such-option").stderr
