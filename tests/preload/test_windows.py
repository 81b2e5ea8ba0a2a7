import os
import re

import pytest
from drop_in_programs import PLAIN_PROGRAM, build_fortran, counts

ACCUMULATES = "Accumulate Get_accumulate Fetch_and_op Compare_and_swap Raccumulate Rget_accumulate"
NAMES = {f"MPI_{name}" for name in ACCUMULATES.split()}
both_layouts = pytest.mark.parametrize(
    "nodes", [{}, {"ALLFOLD_PRETEND_NODES": "1"}], ids=["one node", "two nodes"]
)


@pytest.fixture
def scenarios(allfold):
    def run(*names, **env):
        program = PLAIN_PROGRAM.with_name("window_program")
        return allfold("run", program, *names, ranks=2, env={"ALLFOLD_REPORT": "1"} | env)

    return run


def test_the_reported_minloc_is_served_and_keeps_its_pads(scenarios):
    assert counts(scenarios("reported")) == {"MPI_Accumulate": (1, 0)}


@both_layouts
def test_every_pair_type_is_served_in_every_epoch_and_flavour(scenarios, nodes):
    types, ops, epochs, flavors = 6, 2, 6, 4
    calls = 1 + types * ops * epochs * flavors
    assert counts(scenarios("reported", "pairs", **nodes)) == {"MPI_Accumulate": (calls, 0)}


@both_layouts
def test_every_call_works_beside_the_native_ones(scenarios, nodes):
    result = scenarios("calls", "derived", "unaligned", "puts", "flavors", **nodes)
    calls = counts(result)
    assert set(calls) == NAMES
    assert all(served >= max(forwarded, 1) for served, forwarded in calls.values())
    # Open MPI is not trusted with the integers that these scenarios use.
    assert os.environ["ALLFOLD_TEST_MPI_FAMILY"] == "openmpi" or calls["MPI_Accumulate"][1] > 0
    assert "not made through the drop-in" not in result.stderr


@both_layouts
def test_bad_input_is_refused_with_its_class_and_numbers(scenarios, nodes):
    result = scenarios("accesses", "pointers", **nodes)
    assert result.returncode == 0, result.stderr
    assert re.search(r"allfold: MPI_Accumulate: .*-77", result.stderr)
    assert re.search(r"allfold: MPI_Accumulate: .*\b26\b.*\b32\b", result.stderr)
    assert "allfold: MPI_Raccumulate: the argument request is null" in result.stderr


def test_threads_share_a_window_while_others_come_and_go(scenarios):
    assert counts(scenarios("threads")) == {"MPI_Accumulate": (4 * 402, 0)}


def test_a_window_that_the_drop_in_did_not_make_is_left_alone(scenarios):
    result = scenarios("unknown")
    assert counts(result) == {"MPI_Accumulate": (0, 1)}
    assert "the window was not made through the drop-in" in result.stderr


def test_switching_one_accumulate_off_switches_all_off(scenarios):
    result = scenarios("puts", ALLFOLD_DISABLE="MPI_Fetch_and_op")
    assert counts(result) == {"MPI_Accumulate": (0, 36)}
    assert "MPI_Accumulate: switched off" in result.stderr


@pytest.mark.parametrize("binding", [1, 2, 3], ids=["mpif.h", "mpi", "mpi_f08"])
def test_fortran_and_c_share_windows(allfold, launcher, binding):
    sources = ["windows/fortran_windows.F90", "windows/add_in_c.c"]
    program = build_fortran(launcher, launcher.family, binding, sources)
    result = allfold("run", program, ranks=2, env={"ALLFOLD_REPORT": "1"})
    expected = dict.fromkeys(NAMES, 5) | {"MPI_Accumulate": 9, "MPI_Get_accumulate": 10}
    assert {name: sum(calls) for name, calls in counts(result).items()} == expected
    assert "not made through the drop-in" not in result.stderr
