"""The checks here run on every rank of a torchrun job."""

from datetime import timedelta

import pytest
import torch.distributed as dist


@pytest.fixture(scope="session", autouse=True)
def gloo():
    """The default group is Allfold's. This one has the same ranks."""
    dist.init_process_group("allfold", timeout=timedelta(seconds=60))
    yield dist.new_group(backend="gloo", timeout=timedelta(seconds=60))
    dist.destroy_process_group()
