"""What the codecs for Zarr's formats 2 and 3 both keep in an array's metadata."""

import math
from typing import Any


def codec_settings(error_bound: float, compact: bool, fill: float | None) -> dict[str, Any]:
    """Checks them, and gives them as JSON can hold them."""
    if not 0 <= error_bound < math.inf:
        raise ValueError(f"error_bound is {error_bound}, but must be a finite number, 0 or more")
    return {
        "error_bound": float(error_bound),
        "compact": bool(compact),
        # NaN and the infinities come back exactly without being named.
        "fill": float(fill) if fill is not None and math.isfinite(fill) else None,
    }
