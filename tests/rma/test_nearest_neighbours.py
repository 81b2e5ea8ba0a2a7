"""The example, against a brute-force search."""

import os

import numpy as np
import pytest

EXAMPLE = os.environ["ALLFOLD_TEST_EXAMPLE"]


def write_vectors(path, vectors):
    lengths = np.full((len(vectors), 1), vectors.shape[1], np.int32)
    np.hstack([lengths.view(np.float32), vectors.astype(np.float32)]).tofile(path)
    return path


@pytest.mark.parametrize(("ranks", "env"), [(3, {}), (2, {"ALLFOLD_PRETEND_NODES": "1"})])
def test_the_nearest_point_with_the_lowest_id_is_found(launcher, tmp_path, ranks, env):
    random = np.random.default_rng(7)
    # Whole coordinates make distances exact. Most points occur on several ranks and batches.
    points = random.integers(0, 4, (900, 200))[random.integers(0, 900, 2500)]
    queries = random.integers(0, 4, (11, 200))
    first_id = 2**40
    files = [write_vectors(tmp_path / "p", points), write_vectors(tmp_path / "q", queries)]
    done = launcher.run(EXAMPLE, *files, first_id, ranks=ranks, env=env)
    assert done.returncode == 0, done.stderr
    squares = np.array([((points - query) ** 2).sum(axis=1) for query in queries])
    assert done.stdout.splitlines() == [
        f"{query}\t{first_id + row.argmin()}\t{np.sqrt(row.min()):.9g}"
        for query, row in enumerate(squares)
    ]


def test_one_ranks_error_is_reported_while_the_window_is_open(launcher, tmp_path):
    points = np.zeros((4, 3))
    queries = write_vectors(tmp_path / "q", points)
    points[3, 1] = np.nan
    done = launcher.run(EXAMPLE, write_vectors(tmp_path / "p", points), queries, ranks=2)
    assert done.returncode != 0
    assert "has no 3 finite numbers in vector 3" in done.stderr
    assert not any(line[:1].isdigit() for line in done.stdout.splitlines())
