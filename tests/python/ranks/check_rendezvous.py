"""Runs on every rank: where PyTorch's store listens."""

import socket
import sys
from pathlib import Path

import pytest
from mpi4py import MPI

from allfold.torch._rendezvous import open_store

WORLD = MPI.COMM_WORLD


def listeners(port):
    """The addresses on which something on this host listens at `port`."""
    found = []
    for name, family in ("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6):
        table = Path("/proc/net", name)
        for line in table.read_text().splitlines()[1:] if table.exists() else []:
            _, local, _, state, *_ = line.split()
            address, its_port = local.split(":")
            if state == "0A" and int(its_port, 16) == port:
                words = [int(address[at : at + 8], 16) for at in range(0, len(address), 8)]
                packed = b"".join(word.to_bytes(4, sys.byteorder) for word in words)
                found.append(socket.inet_ntop(family, packed))
    return found


@pytest.mark.parametrize(
    ("given", "expected"),
    [("", ["127.0.0.1"]), ("127.0.0.2", ["127.0.0.2"]), ("localhost", ["127.0.0.1", "::1"])],
)
def test_the_store_listens_only_where_it_was_told(given, expected, monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", given)
    store = open_store(WORLD)
    store.add("ranks", 1)
    found = listeners(store.port)
    WORLD.Barrier()
    ranks = store.add("ranks", 0)
    WORLD.Barrier()
    assert ranks == WORLD.size
    assert found in [[each] for each in expected]


def test_ranks_on_several_hosts_all_refuse_a_loopback_address(monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setattr(socket, "gethostname", lambda: f"host{WORLD.rank}")
    with pytest.raises(RuntimeError, match=r"cannot meet at 127\.0\.0\.1: that is a loopback"):
        open_store(WORLD)


def test_all_ranks_hear_that_rank_0_cannot_listen(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no such address here")

    monkeypatch.setattr(socket, "create_server", refuse)
    with pytest.raises(RuntimeError, match=r"no such address here\. Set MASTER_ADDR"):
        open_store(WORLD)
