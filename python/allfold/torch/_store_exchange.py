"""An allgather through PyTorch's store, by which the ranks of a new group find each other."""

import secrets
import time
from collections.abc import Callable

from torch._C._distributed_c10d import PrefixStore, Store


class StoreExchange:
    """A store may hold the keys of an earlier group of this name, as after torchrun's restart.

    So rank 0 draws a session, and each rank a token. An answer counts only if it has that token.
    """

    def __init__(self, store: Store, rank: int, ranks: int, timeout: float) -> None:
        self._store = PrefixStore("allfold-1", store)  # The number is this protocol's version.
        self._rank, self._ranks, self._timeout = rank, ranks, timeout
        self._token = secrets.token_bytes(8)
        self._session = ""
        self._round = 0
        if rank == 0:
            self._session = self._token.hex()
            self._store.set("session", self._session)

    def allgather(self, own: bytes) -> bytes:
        self._round += 1
        entry = self._token + own
        table = self._collect(entry) if self._rank == 0 else self._submit(entry)
        starts = range(0, len(table), len(entry))
        return b"".join(table[at + len(self._token) : at + len(entry)] for at in starts)

    def _key(self, part: int | str) -> str:
        return f"{self._session}/{self._round}/{part}"

    def _collect(self, entry: bytes) -> bytes:
        keys = [self._key(rank) for rank in range(1, self._ranks)]
        self._wait_until(lambda: not keys or self._store.check(keys))
        table = entry + b"".join(self._store.multi_get(keys) if keys else [])
        self._store.set(self._key("all"), table)  # type: ignore[arg-type]
        return table

    def _submit(self, entry: bytes) -> bytes:
        table = b""
        has_submitted = False

        def has_answer() -> bool:
            nonlocal table, has_submitted
            if self._round == 1:
                if not self._store.check(["session"]):
                    return False
                if (session := self._store.get("session").decode()) != self._session:
                    self._session, has_submitted = session, False
            if not has_submitted:
                self._store.set(self._key(self._rank), entry)  # type: ignore[arg-type]
                has_submitted = True
            if self._store.check([self._key("all")]):
                table = self._store.get(self._key("all"))
            return self._token in table

        self._wait_until(has_answer)
        return table

    def _wait_until(self, holds: Callable[[], bool]) -> None:
        # The store's own wait would hear no Ctrl-C, and name no rank.
        start = time.monotonic()
        while not holds():
            waited = time.monotonic() - start
            if waited > self._timeout:
                others = range(1, self._ranks) if self._session else []
                absent = [rank for rank in others if not self._store.check([self._key(rank)])]
                raise RuntimeError(
                    f"Timed out waiting {self._timeout * 1000:.0f}ms for "
                    f"rank{'s' * (len(absent) > 1)} {', '.join(map(str, absent or [0]))} "
                    "to join the process group"
                )
            time.sleep(min(max(waited / 8, 1e-4), 0.05))
