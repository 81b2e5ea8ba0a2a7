"""What PyTorch gets for a call that goes on in the background."""

import contextlib
import threading
from collections.abc import Callable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from torch import Tensor
from torch._C._distributed_c10d import Work as TorchWork
from torch.futures import Future

from allfold import _group
from allfold.torch._timing import future_of

if TYPE_CHECKING:
    from allfold.torch._tensor_group import TensorGroup


class Work(TorchWork):
    def __init__(
        self, group: "TensorGroup", native: _group.Work, outputs: list[Tensor], held: object
    ) -> None:
        """`held` is whatever else must live as long as the engine uses it."""
        super().__init__()
        self.native = native
        self.outputs = outputs
        self.finish: Callable[[], object] | None = None
        """Runs when the engine is done, before anybody learns of that. It may raise."""
        self._group = group
        self._held = held
        self._future: Future[Any] | None = None
        self._lock = threading.Lock()

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        limit = timeout.total_seconds() if timeout > timedelta(0) else None
        if not self.ends_within(limit):
            raise RuntimeError(f"Timed out waiting {timeout / timedelta(milliseconds=1):.0f}ms")
        return True

    def ends_within(self, limit: float | None) -> bool:
        try:
            if not self._group.native.wait(self.native, limit):
                return False
        finally:
            self._group.forget_if_ended(self)
        with self._lock:
            if self.finish is not None:
                self.finish()
                self.finish = None
        return True

    def is_completed(self) -> bool:
        if not self.native.has_ended():
            return False
        with contextlib.suppress(Exception):  # `wait` raises it.
            self.wait()
        return True

    def synchronize(self) -> None:
        self.wait()

    def block_current_stream(self) -> None:
        self.wait()

    def result(self) -> list[Tensor]:
        self.wait()
        return self.outputs

    def source_rank(self) -> int:
        self.wait()
        return self.native.sender()

    def get_future(self) -> Future[Any]:
        if self._future is None:
            self._future = self.future_of(Work.result)
        return self._future

    def future_of(self, outcome: Callable[["Work"], Any]) -> Future[Any]:
        future, complete = future_of(lambda: outcome(self), self.outputs)
        complete() if self.native.has_ended() else self._group.when_ended(self, complete)
        return future
