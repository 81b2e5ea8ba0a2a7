"""Error feedback: what compression takes from a gradient is added to the next one."""

import io

import torch
from torch import Tensor

_VERSION = 1


class Residuals:
    """This rank's residual of each parameter. Parameters count in the order they are met."""

    def __init__(self) -> None:
        self._numbers: dict[Tensor, int] = {}
        self._kept: dict[int, Tensor] = {}
        self._of_this_step: dict[int, Tensor] | None = {}

    def number(self, parameter: Tensor) -> int:
        return self._numbers.setdefault(parameter, len(self._numbers))

    def round(self, gradients: Tensor, parameters: list[Tensor], step: float) -> None:
        """Adds the residuals to a flat bucket, rounds it to whole steps, and keeps the rest."""
        numbers = [self.number(each) for each in parameters]
        counts = [each.numel() * (1 + each.is_complex()) for each in parameters]
        for number, part in zip(numbers, gradients.split(counts), strict=True):
            if (kept := self._kept.get(number)) is not None:
                if len(kept) != len(part):
                    raise ValueError(
                        f"the loaded residuals are another model's: parameter {number} has "
                        f"{len(part)} elements, but its residual {len(kept)}"
                    )
                part.add_(kept.to(part.device))
        rest = gradients.div(step).round_()
        # A quotient that overflows, or a step of 0, means a value that travels exactly.
        torch.add(gradients, rest, alpha=-step, out=rest).nan_to_num_(0, 0, 0)
        gradients.sub_(rest)
        if self._of_this_step is not None:
            self._of_this_step.update(zip(numbers, rest.split(counts), strict=True))

    def skip_step(self, parameters: list[Tensor]) -> None:
        """An optimizer skips a step with an infinity, so no bucket of it may leave a residual."""
        for each in parameters:
            self.number(each)
        self._of_this_step = None

    def end_step(self) -> None:
        self._kept.update(self._of_this_step or {})
        self._of_this_step = {}

    def save(self) -> bytes:
        file = io.BytesIO()
        torch.save({"version": _VERSION, "residuals": self._kept}, file)
        return file.getvalue()

    def load(self, saved: bytes) -> None:
        content = torch.load(io.BytesIO(saved), map_location="cpu", weights_only=True)
        if content["version"] != _VERSION:
            raise ValueError(
                f"the residuals have format version {content['version']}, but this Allfold reads "
                f"only {_VERSION}"
            )
        self._kept = content["residuals"]
