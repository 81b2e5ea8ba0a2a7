"""Memory for results. A large one takes longer to fault in than to compute, so it is recycled."""

import contextlib
import math
import mmap
import weakref

import torch
from torch import Tensor

_HUGE_PAGE = 2 << 20
_RECYCLED_FROM = 2 * _HUGE_PAGE
_MOST_IDLE = 1 << 30

# Oldest first. A finalizer may interrupt any line here, so a lock would deadlock. Instead a block
# belongs to whoever removes it, which is atomic.
_idle: list[mmap.mmap] = []


def allocate(like: Tensor, *shape: int) -> Tensor:
    """An uninitialised, contiguous tensor with the type and device of `like`."""
    size = math.prod(shape) * like.itemsize
    if size < _RECYCLED_FROM or not like.is_cpu:
        return like.new_empty(shape)
    block = _take(size)
    lease = memoryview(block)[:size]
    weakref.finalize(lease, _give_back, block).atexit = False
    storage = torch.frombuffer(lease, dtype=torch.uint8).untyped_storage()
    # Not a view, since autograd forbids changing a function's views in place.
    return like.new_empty(0).set_(storage, 0, shape)  # type: ignore[call-overload,no-any-return]


def empty_cache() -> None:
    """Returns the memory that is kept for future CPU results to the system."""
    _idle.clear()


def _take(size: int) -> mmap.mmap:
    for block in _idle[::-1]:
        if size <= len(block) <= size + size // 4 + _HUGE_PAGE:
            with contextlib.suppress(ValueError):
                _idle.remove(block)
                return block
    try:
        block = mmap.mmap(-1, size + -size % _HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    except (OSError, OverflowError):
        if not _idle:
            raise MemoryError(f"rspmm: cannot allocate {size} bytes") from None
        empty_cache()
        return _take(size)
    _advise(block, "MADV_HUGEPAGE")
    return block


def _give_back(block: mmap.mmap) -> None:
    if len(block) > _MOST_IDLE:
        return
    # The pages stay mapped, but the system may take them when it runs short.
    _advise(block, "MADV_FREE")
    _idle.append(block)
    while sum(map(len, _idle[:])) > _MOST_IDLE:
        del _idle[:1]


def _advise(block: mmap.mmap, advice: str) -> None:
    with contextlib.suppress(AttributeError, OSError):
        block.madvise(getattr(mmap, advice))
