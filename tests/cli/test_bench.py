import json
import re

import numpy as np


def test_json_has_both_sides_at_every_size(allfold):
    result = allfold("bench", "--json", "--quick", "--max-size", "2KiB", "allreduce", ranks=2)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["format"], report["ranks"]) == (1, 2)
    sizes = {case["name"]: case["sizes"] for case in report["cases"]}
    assert [row["bytes"] for row in sizes["allreduce float sum"]] == [8, 112, 1776]
    assert [row["bytes"] for row in sizes["allreduce double_int minloc"]] == [112, 1776]
    assert all(
        row["mpi_seconds"] > 0 < row["allfold_seconds"] for row in sizes["allreduce float sum"]
    )


def test_calls_go_through_the_drop_in_and_sizes_can_be_round(allfold):
    words = "--json", "--round-sizes", "--min-size", "64", "--max-size", "128", "bcast"
    result = allfold("bench", *words, ranks=2, env={"ALLFOLD_REPORT": "1"})
    assert [row["bytes"] for row in json.loads(result.stdout)["cases"][0]["sizes"]] == [64, 128]
    assert re.search(r"MPI_Bcast served=\d{2,} forwarded=0", result.stderr)


def test_every_case_gives_right_results(allfold):
    result = allfold("bench", "--min-size", "256", "--max-size", "256", ranks=2)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("geometric mean") >= 12


def test_an_unknown_case_lists_the_known_ones(allfold):
    result = allfold("bench", "allreduce float", "nonsense")
    assert result.returncode == 1
    assert "no case is named 'nonsense'" in result.stderr
    assert "reduce_local short_int minloc" in result.stderr


def test_a_file_times_the_codec_and_the_compressed_collectives(allfold):
    field = np.sin(np.arange(5001, dtype="f4") / 100)
    field[:50], field[60], field[70] = -999, np.nan, np.inf
    np.save("a.npy", field)
    arguments = ["--file", "a.npy", "--fill", "-999", "--max-size", "32KiB"]
    result = allfold("bench", "--json", *arguments, ranks=2)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert 0.00199 < report["codec"]["bound"] <= 0.002
    assert all(report["codec"][step]["ratio"] > 3 for step in ("compress", "decompress", "add"))
    assert [len(case["sizes"]) for case in report["cases"]] == [1] * 8
