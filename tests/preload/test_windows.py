import os
import re

import pytest
from drop_in_programs import PLAIN_PROGRAM, build_fortran
from drop_in_programs import counts as all_counts

ACCUMULATES = "Accumulate Get_accumulate Fetch_and_op Compare_and_swap Raccumulate Rget_accumulate"
NAMES = {f"MPI_{name}" for name in ACCUMULATES.split()}
both_layouts = pytest.mark.parametrize(
    "nodes", [{}, {"ALLFOLD_PRETEND_NODES": "1"}], ids=["one node", "two nodes"]
)
IS_MPICH = os.environ["ALLFOLD_TEST_MPI_FAMILY"] == "mpich"
on_mpich = pytest.mark.skipif(not IS_MPICH, reason="only MPICH has this trait")
on_open_mpi = pytest.mark.skipif(IS_MPICH, reason="only Open MPI has this trait")


def counts(result):
    return {name: calls for name, calls in all_counts(result).items() if name != "MPI_Barrier"}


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
    assert not IS_MPICH or calls["MPI_Accumulate"][1] > 0
    assert "not made through the drop-in" not in result.stderr


def test_windows_on_shared_buffers_serve_what_others_forward(scenarios):
    names = "threads", "locks", "pairs", "calls", "derived", "puts"  # The first sets the level.
    forwarded = [
        sum(count for _, count in counts(scenarios(*names, **env)).values())
        for env in ({}, {"WINDOWS_ON_ALLOC_MEM": "1"})
    ]
    assert forwarded[1] < forwarded[0] or forwarded == [0, 0]


@both_layouts
def test_bad_input_is_refused_with_its_class_and_numbers(scenarios, nodes):
    result = scenarios("accesses", "pointers", **nodes)
    assert result.returncode == 0, result.stderr
    assert re.search(r"allfold: MPI_Accumulate: .*-77", result.stderr)
    assert re.search(r"allfold: MPI_Accumulate: .*\b26\b.*\b32\b", result.stderr)
    assert "allfold: MPI_Raccumulate: the argument request is null" in result.stderr


def test_threads_share_a_window_while_others_come_and_go(scenarios):
    assert counts(scenarios("threads")) == {"MPI_Accumulate": (4 * 402, 0)}


def test_a_thread_may_lock_while_another_accumulates(scenarios):
    result = scenarios("locks")
    assert result.returncode == 0, result.stderr


def test_polling_a_window_lets_messages_move(scenarios):
    assert all(forwarded == 0 for _, forwarded in counts(scenarios("polling")).values())


def test_a_complete_request_has_moved_data_with_holes(scenarios):
    assert counts(scenarios("requests")) == {}


def test_a_lone_rank_has_windows_of_every_flavour(scenarios):
    epochs, flavors = 6, 4
    assert sum(counts(scenarios("alone"))["MPI_Accumulate"]) == epochs * flavors


@both_layouts
def test_a_window_keeps_its_attributes_while_it_is_freed(scenarios, nodes):
    assert counts(scenarios("freed", **nodes)) == {}


@on_mpich
def test_making_a_window_sets_no_error_handler(scenarios):
    assert counts(scenarios("handler")) == {}


@on_mpich
def test_the_mpi_may_take_one_machine_for_two_nodes(scenarios, allfold):
    if "MPICH 4" not in allfold("info").stdout:
        pytest.skip("MPICH 5 refuses the scenario's shared window")
    assert set(counts(scenarios("calls", "puts", MPIR_CVAR_NOLOCAL="1"))) == NAMES


def test_a_window_among_many_is_served_across_nodes(scenarios):
    result = scenarios("crowd", ALLFOLD_PRETEND_NODES="1")
    assert set(counts(result)) == NAMES
    assert "could not be had" not in result.stderr


@on_mpich
@pytest.mark.parametrize(
    ("nodes", "unhelped"),
    [({}, 0), ({"ALLFOLD_PRETEND_NODES": "1"}, 3 + (1 + 2 + 3))],
    ids=["one node", "two nodes"],
)
def test_windows_are_forwarded_when_contexts_run_out(scenarios, nodes, unhelped):
    served, forwarded = counts(scenarios("contexts", **nodes))["MPI_Accumulate"]
    assert served > 60 - 27
    assert forwarded == unhelped


@both_layouts
def test_a_window_works_whenever_one_rank_runs_out_of_memory(scenarios, nodes):
    served, forwarded = counts(scenarios("starved", **nodes))["MPI_Accumulate"]
    assert served >= 2
    assert forwarded >= 2


@on_open_mpi
def test_an_allocated_window_does_without_room_in_shared_memory(scenarios):
    # Open MPI 5 would itself choose the component that has no room.
    result = scenarios(
        "allocated", OMPI_MCA_osc_sm_backing_directory="/proc", OMPI_MCA_osc_sm_priority="1"
    )
    assert counts(result) == {"MPI_Accumulate": (1, 0)}


@on_open_mpi
def test_a_rank_that_alone_fails_to_share_memory_ends_the_job(scenarios):
    result = scenarios("allocated", OMPI_MCA_osc_sm_backing_directory=__file__)
    assert result.returncode != 0
    assert "allfold: MPI_Win_allocate: " in result.stderr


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
