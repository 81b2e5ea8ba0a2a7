"""The memory of large results is recycled, but only once nothing refers to it."""

import pytest
import rspmm_reference as reference
import torch
from rspmm_reference import problem
from torch.testing import assert_close

from allfold.torch import _memory, empty_cache, generalized_rspmm

ROWS = 100_000


@pytest.fixture(autouse=True)
def nothing_idle():
    empty_cache()


@pytest.mark.parametrize("alias", [lambda x: x[1:], torch.Tensor.numpy, torch.from_dlpack])
def test_an_alias_keeps_a_result_from_being_recycled(alias):
    kept = alias(generalized_rspmm(*problem(), "min", num_rows=ROWS))
    expected = torch.as_tensor(kept).clone()
    generalized_rspmm(*problem(), num_rows=ROWS)
    assert_close(torch.as_tensor(kept), expected)


def test_a_recycled_result_is_wholly_overwritten_and_may_change_in_place():
    arguments = problem(grad=True)
    address = generalized_rspmm(*arguments, "min", num_rows=ROWS).data_ptr()
    assert len(_memory._idle) == 1
    out = generalized_rspmm(*arguments, num_rows=ROWS).relu_()
    expected = reference.rspmm(*arguments, num_rows=ROWS).relu()
    assert out.data_ptr() == address
    assert_close(out, expected)
    assert_close(*(torch.autograd.grad(each.sum(), arguments[2:]) for each in (out, expected)))


def test_idle_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(_memory, "_MOST_IDLE", 13 << 20)
    results = [generalized_rspmm(*problem(), num_rows=ROWS) for _ in range(4)]
    results.clear()
    assert [len(block) for block in _memory._idle] == [6 << 20] * 2
    empty_cache()
    assert not _memory._idle


def test_a_result_too_large_for_any_machine_is_refused():
    with pytest.raises(MemoryError, match="cannot allocate"):
        _memory.allocate(torch.empty(0), 2**30, 2**30)
