import re
from pathlib import Path

import numpy as np
import pytest
from drop_in_programs import IS_SANITIZED, PLAIN_PROGRAM, counts

ALGORITHMS = {
    "allreduce": "ring",
    "reduce": "pipelined_tree",
    "reduce_scatter": "ring",
    "scan": "ring",
    "exscan": "ring",
    "bcast": "pipelined_tree",
    "gather": "binomial_tree",
    "scatter": "binomial_tree",
    "allgather": "recursive_doubling",
}
needs_soak = pytest.mark.skipif(IS_SANITIZED, reason="the soak program is not built with ASan")


@pytest.fixture(scope="module")
def origin(launcher, tmp_path_factory):
    """The lines of a table that name this Allfold, MPI and CPU."""
    path = tmp_path_factory.mktemp("tuning") / "empty.tuning"
    result = launcher.run(launcher.allfold, "tune", "--seconds", "1e-9", "-o", path, ranks=2)
    assert "Time ran out" in result.stdout, result.stderr
    return path.read_text().split("ranks")[0]


@pytest.fixture
def tuned(allfold, origin):
    def run(rows, program=(PLAIN_PROGRAM, "sums"), ranks=2, nodes=1, heading=origin, **env):
        Path("t").write_text("\n".join([heading, f"ranks {ranks}", f"nodes {nodes}", *rows, "end"]))
        env |= {"ALLFOLD_TUNING": "t", "ALLFOLD_REPORT": "1"}
        if nodes > 1:
            env["ALLFOLD_PRETEND_NODES"] = "1"
        return allfold("run", *program, ranks=ranks, env=env)

    return run


def test_what_the_tuner_writes_is_loaded(allfold):
    np.save("a.npy", np.sin(np.arange(5000, dtype="f4") / 100))
    env = {"ALLFOLD_PRETEND_NODES": "1"}
    options = ["--seconds", "2", "--max-size", "128", "--quick", "--file", "a.npy", "-o", "t"]
    result = allfold("tune", *options, ranks=2, env=env)
    assert "Wrote t for ranks=2 nodes=2" in result.stdout, result.stderr
    result = allfold("run", PLAIN_PROGRAM, "sums", ranks=2, env=env | {"ALLFOLD_TUNING": "t"})
    assert (result.returncode, result.stderr) == (0, "")


def test_one_rank_has_nothing_to_tune(allfold):
    result = allfold("tune", "-o", "t")
    assert result.returncode == 1
    assert "Start it with mpiexec" in result.stderr
    assert not Path("t").exists()


def test_only_arithmetic_that_the_mpi_gets_right_is_forwarded(tuned):
    assert counts(tuned(["allreduce 1 1000 - - yes -"]))["MPI_Allreduce"] == (2, 1)


@needs_soak
@pytest.mark.parametrize("is_spread", [False, True], ids=["one node", "several"])
def test_ranks_with_any_layout_follow_the_same_rules(tuned, launcher, is_spread):
    rows = [f"{name} 1 64 - - yes -" for name in ALGORITHMS]
    rows += [f"{name} 65 100000 {algorithm} 256 - -" for name, algorithm in ALGORITHMS.items()]
    # MPICH never yields, so it crawls with more ranks than cores.
    ranks = 3 if launcher.family == "openmpi" else 2
    nodes = ranks if is_spread else 1
    calls = counts(tuned(rows, (PLAIN_PROGRAM.with_name("soak"), 600), ranks, nodes))
    assert all(calls[name][0] > 0 for name in calls.keys() - {"MPI_Iallreduce", "MPI_Accumulate"})


def test_a_rule_turns_compression_on_and_off(tuned):
    def errors(result):
        assert result.returncode == 0, result.stderr
        return {name: float(error) for name, error in map(str.split, result.stdout.splitlines())}

    options = {"program": [PLAIN_PROGRAM.with_name("bounded_program")]}
    env = {"ALLFOLD_ERROR_BOUND": "0.01"}
    for nodes, answer in ((1, "yes"), (2, "no")):
        usual = errors(tuned([], nodes=nodes, **options, **env))["world"]
        rows = [f"allreduce 100000 300000 - - - {answer}"]
        changed = errors(tuned(rows, nodes=nodes, **options, **env))["world"]
        assert (usual > 0, changed > 0) == (nodes == 2, nodes == 1)


def test_the_lowest_rank_with_a_table_decides_for_all(launcher, origin, tmp_path):
    (tmp_path / "t1").write_text(f"{origin}ranks 3\nnodes 1\nallreduce 1 9 - - yes -\nend")
    (tmp_path / "t2").write_text("damaged")
    job = []
    for table in ("", tmp_path / "t1", tmp_path / "t2"):
        setting = f"ALLFOLD_TUNING={table}"
        job += [":", "-n", 1, "env", setting, launcher.allfold, "run", PLAIN_PROGRAM, "sums"]
    result = launcher.run(launcher.mpiexec, *job[1:], env={"ALLFOLD_REPORT": "1"})
    assert counts(result)["MPI_Allreduce"] == (2, 1)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("mpi", "Cray MPICH 8", "foreign: it is for the MPI 'Cray MPICH 8'"),
        ("cpu", "A64FX", "foreign: it is for the CPU 'A64FX'"),
        ("allfold-tuning", "x", "damaged: line 1"),
    ],
)
def test_a_table_from_elsewhere_stops_the_job(tuned, origin, key, value, message):
    result = tuned([], heading=re.sub(f"^{key} .*", f"{key} {value}", origin, flags=re.M))
    assert result.returncode != 0
    assert f"ALLFOLD_TUNING on rank 0: t: the table is {message}" in result.stderr


def test_a_missing_table_is_named(allfold):
    result = allfold("run", PLAIN_PROGRAM, "sums", env={"ALLFOLD_TUNING": "absent"})
    assert result.returncode == 1
    assert "absent: cannot read it: No such file" in result.stderr


def test_a_table_for_another_placement_is_announced_and_left_out(allfold, origin):
    Path("t").write_text(f"{origin}ranks 4\nnodes 1\nallreduce 1 9 - - yes -\nend")
    env = {"ALLFOLD_TUNING": "t", "ALLFOLD_REPORT": "1"}
    result = allfold("run", PLAIN_PROGRAM, "sums", ranks=2, env=env)
    assert counts(result)["MPI_Allreduce"] == (3, 0)
    assert result.stderr.count("the table is for ranks=4 nodes=1") == 1


def test_a_table_of_an_earlier_release_is_used(tuned, origin):
    result = tuned([], heading=re.sub("^allfold .*", "allfold 0.1.0", origin, flags=re.M))
    assert counts(result)["MPI_Allreduce"][0] > 0
