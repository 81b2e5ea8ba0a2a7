"""When a call runs, and how PyTorch learns that it has."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.futures import Future


class Timing(NamedTuple):
    waits: bool
    timeout: float | None = None
    """In seconds. By default, the group's."""


NOW, LATER = Timing(waits=True), Timing(waits=False)


def future_of(
    outcome: Callable[[], Any], tensors: list[Tensor]
) -> tuple[Future[Any], Callable[[], None]]:
    """A future, and the function that completes it with what `outcome` gives or raises."""
    devices: list[Any] = list({each.device for each in tensors if each.is_cuda})
    # C++ would take `set_exception` for a result, but it sees the error of a callback.
    trigger: Future[None] = Future(devices=devices)
    return trigger.then(lambda _: outcome()), lambda: trigger.set_result(None)


def stream_of(tensor: Tensor) -> torch.cuda.Stream | None:
    return torch.cuda.current_stream(tensor.device) if tensor.is_cuda else None


@contextlib.contextmanager
def on_stream(stream: torch.cuda.Stream | None) -> Iterator[None]:
    """Puts the block's work on the stream, and waits for it at the end."""
    if stream is None:
        yield
        return
    with torch.cuda.stream(stream):
        yield
    stream.synchronize()
