"""A process group of the engine, on tensors."""

import atexit
import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._C._distributed_c10d import Store

from allfold import _group
from allfold.torch._callbacks import Callbacks
from allfold.torch._store_exchange import StoreExchange
from allfold.torch._timing import Timing, on_stream, stream_of
from allfold.torch._work import Work

SCALARS = {
    dtype: number
    for name, number in _group.scalars.items()
    if isinstance(dtype := getattr(torch, name, None), torch.dtype)
}

_open_groups: set["TensorGroup"] = set()
_callbacks: Callbacks | None = None
_callbacks_lock = threading.Lock()


class TensorGroup:
    """A call gives None if it has waited, and otherwise its `Work`."""

    def __init__(
        self, store: Store, rank: int, ranks: int, rank_in_job: int, timeout: float
    ) -> None:
        exchange = StoreExchange(store, rank, ranks, timeout)
        self.native = _group.Group(rank, ranks, rank_in_job, exchange.allgather, timeout)
        self.rank, self.size = rank, ranks
        self.is_reproducible = _group.is_always_reproducible()
        # The program may drop a `Work` whose tensors the engine still uses.
        self._pending: dict[int, Work] = {}
        self._look_at = 0
        _open_groups.add(self)

    def collective(
        self,
        kind: str,
        inputs: list[Tensor],
        outputs: list[Tensor],
        timing: Timing,
        *,
        is_listed: bool = False,
        root: int = 0,
        op: str = "sum",
        error_bound: float | None = None,
    ) -> Work | None:
        """With `is_listed`, a side that the collective divides has a tensor for each rank."""
        model = (inputs or outputs)[0]
        scalar, width = SCALARS.get(model.dtype), 1
        if scalar is None:
            scalar, width = SCALARS[torch.uint8], model.element_size()
        for each in inputs if inputs is outputs else (*inputs, *outputs):
            require_usable(kind, each, model)
        try:
            send = _blocks_of(inputs, width)
            native = self.native.call(
                timing.waits, _group.collectives[kind], scalar, send,
                send if inputs is outputs else _blocks_of(outputs, width), is_listed, root,
                _group.ops[op], self.is_reproducible, error_bound,
                torch.cuda.current_stream(model.device).cuda_stream if model.is_cuda else 0,
                timing.timeout,
            )  # fmt: skip
        except _group.NeedsCopy:
            pass
        else:
            return None if native is None else self._track(native, outputs, inputs)

        def on_copies() -> None:
            sources = _pack(inputs, is_read=True)
            targets = sources if inputs is outputs else _pack(outputs, is_read=False)
            self.collective(
                kind, sources, targets, Timing(True, timing.timeout), is_listed=is_listed,
                root=root, op=op, error_bound=error_bound,
            )  # fmt: skip
            for output, target in zip(outputs, targets, strict=True):
                output.data.copy_(target)

        return self.take_step(on_copies, model, outputs, timing)

    def barrier(self, timing: Timing) -> Work | None:
        native = self.native.call(
            timing.waits, _group.collectives["barrier"], SCALARS[torch.uint8], (), (), False, 0,
            _group.ops["sum"], False, None, 0, timing.timeout,
        )  # fmt: skip
        return None if native is None else self._track(native, [], None)

    def take_step(
        self, step: Callable[[], object], model: Tensor, outputs: list[Tensor], timing: Timing
    ) -> Work | None:
        """Runs a function in the turn of a collective, for tensors like `model`.

        Its own calls wait. If it raises, the ranks may be out of step, so the group fails.
        """
        for each in outputs:
            require_writable(each)
        stream = stream_of(model)
        is_inference = any(each.is_inference() for each in outputs)
        failures: list[BaseException] = []

        def guarded() -> None:
            try:
                with torch.inference_mode(is_inference), torch.no_grad(), on_stream(stream):
                    step()
            except BaseException as failure:
                self.native.abort(str(failure) or type(failure).__name__)
                failures.append(failure)

        def raise_failure() -> None:
            if failures:
                raise failures[0]

        native = self.native.take_step(timing.waits, guarded)
        if native is None:
            raise_failure()
            return None
        work = self._track(native, outputs, guarded)
        work.finish = raise_failure
        return work

    def transfer(self, tensor: Tensor, peer: int, tag: int, *, sends: bool) -> Work:
        require_usable("send" if sends else "recv", tensor, tensor)
        plain = tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()
        is_copy = not sends and plain.data_ptr() != tensor.data_ptr()
        if is_copy:
            require_writable(tensor)
        native = self.native.transfer(sends, peer, tag, plain.data_ptr(), plain.nbytes)
        work = self._track(native, [tensor], plain)
        if is_copy:
            work.finish = torch.inference_mode(tensor.is_inference())(
                lambda: tensor.data.copy_(plain)
            )
        return work

    def when_ended(self, work: Work, callback: Callable[[], None]) -> None:
        global _callbacks
        with _callbacks_lock:
            _callbacks = _callbacks or Callbacks()
            self.native.announce_end(work.native, *_callbacks.add(callback))

    def forget_if_ended(self, work: Work) -> None:
        if work.native.has_ended():
            self._pending.pop(id(work), None)

    def close(self) -> None:
        """Lets the started collectives end, unless the program is leaving with an exception."""
        if self not in _open_groups:
            return
        failure = sys.exception() or getattr(sys, "last_value", None)
        try:
            if failure is None or isinstance(failure, SystemExit) or self.native.is_idle():
                self.native.close()
            else:
                self.native.abort(f"it ended with {failure!r}")
        finally:
            self._pending.clear()
            _open_groups.discard(self)

    def _track(self, native: _group.Work, outputs: list[Tensor], held: object) -> Work:
        # Looking only once the number has doubled keeps many pending calls cheap.
        if len(self._pending) >= self._look_at:
            for each in list(self._pending.values()):
                self.forget_if_ended(each)
            self._look_at = 2 * len(self._pending)
        work = Work(self, native, outputs, held)
        self._pending[id(work)] = work
        return work


def require_usable(name: str, tensor: Tensor, model: Tensor) -> None:
    if tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested:
        raise TypeError(f"{name}: it takes only dense tensors, and all_reduce also sparse COO ones")
    if tensor is not model and (tensor.dtype, tensor.device) != (model.dtype, model.device):
        raise TypeError(
            f"{name}: one tensor is {model.dtype} on {model.device}, but another is {tensor.dtype} "
            f"on {tensor.device}"
        )
    if not tensor.is_cpu and not (tensor.is_cuda and _group.reaches_gpus()):
        raise ValueError(
            f"{name}: a tensor is on {tensor.device}, but this Allfold takes only the CPU, and "
            "CUDA if it was built with it and ALLFOLD_CUDA is not 0"
        )
    # Sharded training frees storage under live tensors.
    if tensor.untyped_storage().nbytes() == 0 and tensor.numel() != 0:
        raise ValueError(
            f"{name}: a tensor of shape {list(tensor.shape)} has had its storage freed"
        )


def require_writable(tensor: Tensor) -> None:
    if tensor.layout is torch.strided and not tensor.is_contiguous():
        steps = zip(tensor.stride(), tensor.shape, strict=True)
        if any(stride == 0 and length > 1 for stride, length in steps):
            raise ValueError("an output is expanded, so its elements share memory: clone it first")


def _blocks_of(tensors: Sequence[Tensor], width: int) -> tuple[int, ...]:
    """Each tensor's address and count. Raises `NeedsCopy` unless the engine can use them."""
    numbers: list[int] = []
    for each in tensors:
        if not each.is_contiguous() or each.is_conj() or each.is_neg():
            raise _group.NeedsCopy
        numbers += each.data_ptr(), each.numel() * width
    # On a GPU, one buffer is one allocation.
    is_gpu_list = len(tensors) > 1 and tensors[0].is_cuda
    if is_gpu_list and len({each.untyped_storage().data_ptr() for each in tensors}) > 1:
        raise _group.NeedsCopy
    return tuple(numbers)


def _pack(tensors: list[Tensor], *, is_read: bool) -> list[Tensor]:
    """Tensors of the same shapes, side by side in new memory."""
    if not tensors:
        return []
    counts = [each.numel() for each in tensors]
    parts = tensors[0].new_empty(sum(counts)).split(counts)
    shaped = [(part.view(each.shape), each) for part, each in zip(parts, tensors, strict=True)]
    return [part.copy_(each) if is_read else part for part, each in shaped]


@atexit.register
def _close_all() -> None:
    """Past this point, a thread that took the GIL would abort the process."""
    with contextlib.ExitStack() as steps:
        steps.callback(_wait_for_threads)
        for group in _open_groups:
            steps.callback(group.close)


def _wait_for_threads() -> None:
    if _callbacks is not None:
        _callbacks.stop()
    while _group.threads_away():
        time.sleep(1e-3)


def _forget_parents_groups() -> None:
    global _callbacks, _callbacks_lock
    _callbacks, _callbacks_lock = None, threading.Lock()
    _open_groups.clear()


os.register_at_fork(after_in_child=_forget_parents_groups)
