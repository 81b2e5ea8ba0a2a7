import os
import re
from pathlib import Path

import pytest

PROGRAM = Path(os.environ["ALLFOLD_TEST_PROGRAMS"]) / "bounded_program"
TWO_NODES = {"ALLFOLD_PRETEND_NODES": "1"}
FILL = ("allfold_fill", "-9.99D+02")


@pytest.fixture
def run(allfold):
    """Gives the calls that had an error, all figures, and what Allfold printed."""

    def run_program(*keys, **env):
        result = allfold("run", PROGRAM, *keys, ranks=2, env={"ALLFOLD_REPORT": "1"} | env)
        assert result.returncode == 0, result.stderr
        figures = {name: float(text) for name, text in map(str.split, result.stdout.splitlines())}
        errors = {name: error for name, error in figures.items() if not name.endswith("_gap")}
        assert max(errors.values()) <= 1.0001e-3
        return {name for name, error in errors.items() if error > 0}, figures, result.stderr

    return run_program


def gaps(figures):
    return {value for name, value in figures.items() if name.endswith("_gap")}


def test_the_setting_compresses_long_float_reductions_between_nodes(run):
    lossy, figures, report = run(ALLFOLD_ERROR_BOUND="1e-3", **TWO_NODES)
    assert lossy == {"long", "world"}
    assert figures["max_gap"] > 0
    line = re.search(r"compressed calls=2 bytes=560000 sent=(\d+) saved=(\d+)", report)
    sent, saved = map(int, line.groups())
    assert sent + saved == 560000
    assert 0 < sent < 56000


def test_one_node_stays_exact_and_keeps_the_fill(run):
    lossy, figures, report = run(*FILL, ALLFOLD_ERROR_BOUND="1e-3")
    assert (lossy, gaps(figures)) == (set(), {-999})
    assert "compressed" not in report


def test_keys_apply_to_their_communicator_alone(run):
    keys = ("allfold_error_bound", "1e-3", "allfold_move_error_bound", " .001", *FILL)
    lossy, figures, _ = run(*keys, **TWO_NODES)
    assert (lossy, gaps(figures)) == ({"long", "bcast"}, {-999})


def test_a_setting_forces_compression_and_a_key_turns_it_off(run):
    bounds = {"ALLFOLD_ERROR_BOUND": "1e-3", "ALLFOLD_MOVE_ERROR_BOUND": "1e-3"}
    lossy, _, _ = run("allfold_move_error_bound", "off", ALLFOLD_COMPRESS_ALWAYS="1", **bounds)
    assert lossy == {"short", "long", "world"}


@pytest.mark.parametrize(
    ("value", "words"),
    [("-1", "must be finite and not negative"), ("by_rank", "rank 1 has allfold_error_bound=2")],
)
def test_a_bad_key_is_an_error_on_every_rank(run, value, words):
    lossy, figures, report = run("allfold_error_bound", value, **TWO_NODES)
    assert (lossy, list(figures)) == (set(), ["world"])
    assert report.count(words) == 2
