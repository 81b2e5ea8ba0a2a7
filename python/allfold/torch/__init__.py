"""Message passing on graphs for PyTorch."""

from allfold.torch._cache import plan_cache
from allfold.torch._functions import Aggregates, Plan, generalized_rspmm, pna
from allfold.torch._memory import empty_cache
from allfold.torch._propagate import propagate
from allfold.torch._ultra import patch_ultra

__all__ = [
    "Aggregates",
    "Plan",
    "empty_cache",
    "generalized_rspmm",
    "patch_ultra",
    "plan_cache",
    "pna",
    "propagate",
]
