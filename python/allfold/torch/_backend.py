"""PyTorch's `Backend`: it translates each call's arguments."""

import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor
from torch._C._distributed_c10d import Backend, Store

from allfold import _group
from allfold.torch._reductions import allreduce_sparse, name_of, reduce
from allfold.torch._tensor_group import TensorGroup
from allfold.torch._timing import LATER, NOW, Timing
from allfold.torch._work import Work
from allfold.torch.backend import Options

_NO_TIME = timedelta(0)
_MONITOR_TAG = 2**31 - 1
# Below this, copying tensors together costs less than a call for each.
_LARGEST_FLATTENED = 256 << 10


def _timing(opts: Any) -> Timing:
    if (timeout := opts.timeout) > _NO_TIME:
        return Timing(not opts.asyncOp, timeout.total_seconds())
    return LATER if opts.asyncOp else NOW


def _one(name: str, items: list[Any]) -> Any:
    if len(items) != 1:
        raise ValueError(f"{name}: each rank passes one tensor or list, not {len(items)}")
    return items[0]


def _last(works: Iterable[Work | None], outputs: list[Tensor]) -> Work | None:
    """Collectives end in order, and fail together, so the last stands for all."""
    *_, work = None, *works
    if work is not None:
        work.outputs = outputs
    return work


def _cut(name: str, tensor: Tensor, sizes: list[int], ranks: int) -> list[Tensor]:
    if sizes:
        return list(tensor.split(sizes))
    if tensor.dim() == 0 or len(tensor) % ranks != 0:
        raise ValueError(
            f"alltoall: {ranks} ranks cannot share the {name}'s rows equally: its shape is "
            f"{list(tensor.shape)}"
        )
    return list(tensor.split([len(tensor) // ranks] * ranks))


class AllfoldBackend(Backend):
    supports_splitting = True

    def __init__(self, store: Store, rank: int, size: int, options: Options) -> None:
        super().__init__(rank, size)
        self._options = options
        self._ranks_in_job = options.global_ranks_in_group or list(range(size))
        timeout = options._timeout.total_seconds()
        self.group = TensorGroup(store, rank, size, self._ranks_in_job[rank], timeout)
        self.group.is_reproducible |= options.reproducible

    @property
    def options(self) -> Options:
        return self._options

    def getBackendName(self) -> str:  # noqa: N802
        return "allfold"

    def _get_sequence_number_for_group(self) -> int:
        return self.group.native.steps()

    def allreduce(self, tensors: list[Tensor], opts: Any) -> Work | None:
        if (tensor := _one("allreduce", tensors)).is_sparse:
            return allreduce_sparse(self.group, tensor, name_of(opts.reduceOp), _timing(opts))
        return reduce(self.group, "allreduce", tensors, tensors, opts.reduceOp, _timing(opts))

    allreduce_sparse = allreduce

    def allreduce_coalesced(self, tensors: list[Tensor], opts: Any) -> Work | None:
        kinds = {(each.dtype, each.device, each.layout) for each in tensors}
        if (
            len(tensors) < 2
            or len(kinds) > 1
            or tensors[0].is_sparse
            or (sum(each.nbytes for each in tensors) > _LARGEST_FLATTENED)
        ):
            return _last((self.allreduce([each], opts) for each in tensors), tensors)
        reduce_op, timing = opts.reduceOp, _timing(opts)

        def together() -> None:
            flat = [torch.cat([each.reshape(-1) for each in tensors])]
            reduce(self.group, "allreduce", flat, flat, reduce_op, Timing(True, timing.timeout))
            parts = flat[0].split([each.numel() for each in tensors])
            for tensor, part in zip(tensors, parts, strict=True):
                tensor.data.copy_(part.view(tensor.shape))

        return self.group.take_step(together, tensors[0], tensors, timing)

    def reduce(self, tensors: list[Tensor], opts: Any) -> Work | None:
        _one("reduce", tensors)
        root = opts.rootRank
        outputs = tensors if root == self.group.rank else []
        work = reduce(
            self.group, "reduce", tensors, outputs, opts.reduceOp, _timing(opts), root=root
        )
        return _last([work], tensors)

    def reduce_scatter(
        self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any
    ) -> Work | None:
        parts = _one("reduce_scatter", inputs)
        return reduce(
            self.group,
            "reduce_scatter",
            parts,
            outputs,
            opts.reduceOp,
            _timing(opts),
            is_listed=True,
        )

    def reduce_scatter_single(self, output: Tensor, input: Tensor, opts: Any) -> Work | None:
        return reduce(self.group, "reduce_scatter", [input], [output], opts.reduceOp, _timing(opts))

    def reduce_scatter_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        return self._each(self.reduce_scatter_single, outputs, inputs, opts)

    def broadcast(self, tensors: list[Tensor], opts: Any) -> Work | None:
        _one("broadcast", tensors)
        root = opts.rootRank
        inputs, outputs = (tensors, []) if root == self.group.rank else ([], tensors)
        return _last(
            [self.group.collective("bcast", inputs, outputs, _timing(opts), root=root)], tensors
        )

    def allgather(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        parts = _one("allgather", outputs)
        return self.group.collective("allgather", inputs, parts, _timing(opts), is_listed=True)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: Any) -> Work | None:
        return self.group.collective("allgather", [input], [output], _timing(opts))

    def all_gather_single_coalesced(
        self, outputs: list[Tensor], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        return self._each(self.all_gather_single, outputs, inputs, opts)

    def allgather_coalesced(
        self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any
    ) -> Work | None:
        if [len(each) for each in outputs] != [len(inputs)] * self.group.size:
            raise ValueError(
                f"allgather_coalesced: the output must be {self.group.size} lists of "
                f"{len(inputs)} tensors"
            )
        columns = zip(inputs, *outputs, strict=True)
        works = (self.allgather([parts], [input], opts) for input, *parts in columns)
        return _last(works, [each for ranks_own in outputs for each in ranks_own])

    def gather(self, outputs: list[list[Tensor]], inputs: list[Tensor], opts: Any) -> Work | None:
        root = opts.rootRank
        parts = _one("gather", outputs) if root == self.group.rank else []
        return self.group.collective(
            "gather", inputs, parts, _timing(opts), is_listed=True, root=root
        )

    def gather_single(self, output: Tensor, input: Tensor, opts: Any) -> Work | None:
        root = opts.rootRank
        outputs = [output] if root == self.group.rank else []
        return self.group.collective("gather", [input], outputs, _timing(opts), root=root)

    def scatter(self, outputs: list[Tensor], inputs: list[list[Tensor]], opts: Any) -> Work | None:
        root = opts.rootRank
        parts = _one("scatter", inputs) if root == self.group.rank else []
        return self.group.collective(
            "scatter", parts, outputs, _timing(opts), is_listed=True, root=root
        )

    def alltoall(self, outputs: list[Tensor], inputs: list[Tensor], opts: Any) -> Work | None:
        return self.group.collective("alltoall", inputs, outputs, _timing(opts), is_listed=True)

    # One rank may give sizes where another does not, so this is always a list.
    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_sizes: list[int],
        input_sizes: list[int],
        opts: Any,
    ) -> Work | None:
        outputs = _cut("output", output.detach(), output_sizes, self.group.size)
        inputs = _cut("input", input.detach(), input_sizes, self.group.size)
        return _last([self.alltoall(outputs, inputs, opts)], [output])

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self.group.transfer(_one("send", tensors), peer, tag, sends=True)

    def recv(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        return self.group.transfer(_one("recv", tensors), peer, tag, sends=False)

    def recv_anysource(self, tensors: list[Tensor], tag: int) -> Work:
        return self.recv(tensors, -1, tag)

    def barrier(self, opts: Any) -> Work | None:
        return self.group.barrier(_timing(opts))

    def monitored_barrier(self, opts: Any, wait_all_ranks: bool = False) -> None:
        """The messages have Gloo's words, which scripts look for."""
        nothing, rank = torch.empty(0), self.group.rank
        if rank != 0:
            try:
                self.send([nothing], 0, _MONITOR_TAG).wait()
                self.recv([nothing], 0, _MONITOR_TAG).wait()
            except RuntimeError as error:
                raise RuntimeError(
                    f"Rank {rank} successfully reached monitoredBarrier, but received errors while "
                    f"waiting for send/recv from rank 0: {error}"
                ) from None
            return
        limit = (
            opts.timeout if opts.timeout >= _NO_TIME else self._options._timeout
        ).total_seconds()
        deadline = time.monotonic() + limit
        peers = range(1, self.group.size)
        arrivals = [self.recv([nothing], peer, _MONITOR_TAG) for peer in peers]
        absent = [
            peer
            for peer, arrival in zip(peers, arrivals, strict=True)
            if not arrival.ends_within(max(deadline - time.monotonic(), 0))
        ]
        if absent:
            named = (
                f"Ranks {', '.join(map(str, absent))}" if wait_all_ranks else f"Rank {absent[0]}"
            )
            reason = (
                f"Rank 0 timed out in monitoredBarrier after {limit * 1000:.0f} ms: {named} failed "
                "to pass monitoredBarrier"
            )
            self.group.native.abort(reason)
            raise RuntimeError(reason)
        for release in [self.send([nothing], peer, _MONITOR_TAG) for peer in peers]:
            release.wait()

    def split(self, store: Store, ranks: list[int], opts: Any) -> "AllfoldBackend | None":
        if self.group.rank not in ranks:
            return None
        source = opts if isinstance(opts, Options) else self._options
        options = Options(reproducible=source.reproducible)
        options._timeout, options.group_name = opts._timeout, opts.group_name
        options.global_ranks_in_group = [self._ranks_in_job[rank] for rank in ranks]
        return AllfoldBackend(store, ranks.index(self.group.rank), len(ranks), options)

    def perform_nocolor_split(self, device: torch.device) -> None:
        """Ranks outside a new group have no part in making it."""

    def supports_tensor_alloc(self, device: Any) -> bool:
        # C++ passes only the index, which is -1 for the CPU.
        return bool(device.type == "cpu" if isinstance(device, torch.device) else device < 0)

    def allocate_tensor(self, size: int, *, dtype: torch.dtype, device: torch.device) -> Tensor:
        shared = _group.shared_bytes(size * dtype.itemsize) if device.type == "cpu" else None
        if shared is None:
            return torch.empty(size, dtype=dtype, device=device)
        return torch.frombuffer(shared, dtype=dtype)

    def set_timeout(self, timeout: timedelta) -> None:
        self._options._timeout = timeout
        self.group.native.set_timeout(timeout.total_seconds())

    def shutdown(self) -> None:
        self.group.close()

    def abort(self) -> None:
        self.group.native.abort("the program aborted the process group")
        self.group.close()

    @staticmethod
    def _each(
        call: Callable[[Tensor, Tensor, Any], Work | None],
        outputs: list[Tensor],
        inputs: list[Tensor],
        opts: Any,
    ) -> Work | None:
        pairs = list(zip(outputs, inputs, strict=True))
        return _last((call(output, input, opts) for output, input in pairs), outputs)
