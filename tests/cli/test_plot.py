import json
import os
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    "sanitized" in os.environ["ALLFOLD_TEST_COMMAND"], reason="the plain build has the same script"
)


@pytest.fixture(scope="module")
def results(launcher):
    words = ["bench", "--json", "--quick", "--max-size", "2KiB", "allreduce float"]
    return launcher.run(launcher.allfold, *words, ranks=2).stdout


@pytest.fixture
def plot(launcher, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        Path("run.json").write_text(text)
        command = Path(launcher.allfold).with_name("allfold-plot")
        return launcher.run(sys.executable, command, "run.json", "-o", "out.svg", *options)

    return run


def test_a_loss_is_drawn_and_names_stay_text(plot, results):
    document = json.loads(results)
    document["cases"][0]["name"] = r"$\frac <b>"
    for size in document["cases"][0]["sizes"]:
        size["speedup"] = 2
    document["cases"][0]["sizes"][0]["speedup"] = 0.01
    result = plot(json.dumps(document))
    assert result.returncode == 0, result.stderr
    image = Path("out.svg").read_text()
    assert "worst 0.01x" in image
    assert "<b>" not in image


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "run.json: it has format 2"),
        ('"speedup"', '"gain"', "the case 'allreduce float sum' lacks a valid 'speedup'"),
        ("{", "", "run.json: it is not the JSON of `allfold bench --json`"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(plot, results, old, new, message):
    result = plot(results.replace(old, new))
    assert result.returncode == 1
    assert message in result.stderr
    assert list(Path().iterdir()) == [Path("run.json")]


def test_an_unknown_case_lists_the_known_ones(plot, results):
    assert "The cases are: allreduce float sum" in plot(results, "--case", "bcast").stderr
