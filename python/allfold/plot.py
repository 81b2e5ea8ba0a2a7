#!/usr/bin/env python3
"""Plots the output of `allfold bench --json`: time and speed-up against size, losses included."""

# This file is also installed alone, as allfold-plot, so it imports nothing from the package.
import argparse
import io
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_FORMAT = 1
_MOST_CASES = 40


@dataclass(frozen=True)
class _Run:
    """One file. Each row of a case has the bytes, the two times and the speed-up."""

    label: str
    machine: str
    cases: dict[str, list[tuple[float, ...]]]


def _field(entry: object, key: str, kind: Any, where: str) -> Any:
    value = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(value, kind) or isinstance(value, bool):
        raise ValueError(f"{where} lacks a valid '{key}'")
    return value


def _text(entry: object, key: str, where: str) -> str:
    name = _field(entry, key, str, where)
    return "".join(letter if letter.isprintable() else " " for letter in name[:100])


def _row(entry: object, where: str) -> tuple[float, ...]:
    row = []
    for key in ("bytes", "mpi_seconds", "allfold_seconds", "speedup"):
        value = _field(entry, key, int | float, where)
        if not 1e-15 <= value <= 1e15:
            raise ValueError(f"{where} has '{key}' {value}, which is not from 1e-15 to 1e15")
        row.append(float(value))
    return tuple(row)


def _read(path: Path) -> _Run:
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not the JSON of `allfold bench --json`: {error}") from None
    version = _field(document, "format", int, "the document")
    if version != _FORMAT:
        raise ValueError(f"it has format {version}, but this Allfold reads format {_FORMAT}")
    cases = {}
    for case in _field(document, "cases", list, "the document"):
        name = _text(case, "name", "a case")
        where = f"the case '{name}'"
        rows = sorted(_row(row, where) for row in _field(case, "sizes", list, where))
        if not rows or name in cases:
            raise ValueError(f"{where} {'stands twice' if rows else 'has no sizes'}")
        cases[name] = rows
    ranks = _field(document, "ranks", int, "the document")
    label = f"{_text(document, 'mpi', 'the document')}, {ranks} ranks"
    return _Run(label, _text(document, "cpu", "the document"), cases)


def _chosen(runs: list[_Run], starts: list[str]) -> list[str]:
    names = list(dict.fromkeys(name for run in runs for name in run.cases))
    for start in starts:
        if not any(f"{name} ".startswith(f"{start} ") for name in names):
            raise ValueError(f"no case is named '{start}'. The cases are: {', '.join(names)}")
    if starts:
        names = [name for name in names if f"{name} ".startswith(tuple(f"{s} " for s in starts))]
    if not 1 <= len(names) <= _MOST_CASES:
        raise ValueError(f"there are {len(names)} cases, but a plot has 1 to {_MOST_CASES}")
    return names


def _size_text(size: float, _position: object) -> str:
    for unit, scale in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:g} {unit}"
    return f"{size:g} B"


def _draw_case(times: Any, gains: Any, name: str, runs: list[_Run]) -> None:
    all_gains = [1.0]
    worst = []
    for index, run in enumerate(runs):
        if name not in run.cases:
            continue
        sizes, mpi, allfold, speedups = zip(*run.cases[name], strict=True)
        style = {"color": f"C{index}", "marker": "o", "markersize": 3}
        times.plot(sizes, [t * 1e6 for t in mpi], linestyle="--", **style)
        times.plot(sizes, [t * 1e6 for t in allfold], **style)
        gains.plot(sizes, speedups, **style)
        losses = [(size, gain) for size, gain in zip(sizes, speedups, strict=True) if gain < 1]
        gains.plot([s for s, _ in losses], [g for _, g in losses], "v", color="red")
        all_gains += speedups
        worst.append(f"{min(speedups):.2f}x")
    least, most = min(all_gains) / 1.3, max(all_gains) * 1.3
    gains.axhspan(least, 1, color="red", alpha=0.08, linewidth=0)
    gains.axhline(1, color="black", linewidth=0.8)
    times.set_yscale("log")
    gains.set_yscale("log", base=2)
    gains.set_ylim(least, most)
    if most / least < 8:
        steps = (0.25, 0.35, 0.5, 0.65, 0.8, 1, 1.25, 1.5, 2, 3, 4, 6)
        gains.set_yticks([step for step in steps if least <= step <= most])
    for axes, quantity in ((times, "µs; dashed is the MPI"), (gains, "speed-up; red is a loss")):
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter(_size_text)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
        axes.set(title=name, xlabel="message size", ylabel=quantity)
        axes.grid(alpha=0.25)
    gains.set_title(f"worst {', '.join(worst)}")


def _draw(runs: list[_Run], labels: list[str], names: list[str], file_type: str) -> bytes:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    # Names come from the files, and a dollar sign in one must not start a formula.
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        heights = [0.25 * len(runs), *[2.6] * len(names)]
        figure = Figure(figsize=(11, 0.5 + sum(heights) * 1.15), layout="constrained")
        figure.suptitle("; ".join(dict.fromkeys(run.machine for run in runs)))
        grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
        key = figure.add_subplot(grid[0, :])
        key.axis("off")
        lines = [Line2D([], [], color=f"C{index}") for index in range(len(runs))]
        key.legend(lines, labels, loc="center", frameon=False)
        for row, name in enumerate(names, start=1):
            times, gains = (figure.add_subplot(grid[row, column]) for column in (0, 1))
            _draw_case(times, gains, name, runs)
        image = io.BytesIO()
        figure.savefig(image, format=file_type, dpi=100)
    return image.getvalue()


def _plot(files: list[Path], starts: list[str], output: Path) -> None:
    if output.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"{output}: the output must be named *.png, *.svg or *.pdf")
    runs = []
    for path in files:
        try:
            runs.append(_read(path))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
    labels = [run.label for run in runs]
    if len(set(labels)) < len(labels):
        labels = [f"{label} ({path.stem})" for label, path in zip(labels, files, strict=True)]
    image = _draw(runs, labels, _chosen(runs, starts), output.suffix[1:].lower())
    pending = output.with_name(f".allfold-{os.getpid()}.tmp")
    try:
        pending.write_bytes(image)
        pending.replace(output)
    except OSError as error:
        pending.unlink(missing_ok=True)
        raise ValueError(f"{output}: {error.strerror}") from None


def main() -> int:
    """Runs the command, and gives its exit status."""
    parser = argparse.ArgumentParser(prog="allfold-plot", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="one for each run")
    parser.add_argument("-o", "--output", required=True, type=Path, help="*.png, *.svg or *.pdf")
    parser.add_argument(
        "--case", action="append", default=[], help="the first words of the cases to plot"
    )
    options = parser.parse_args()
    try:
        _plot(options.files, options.case, options.output)
    except ImportError as error:
        message = f"it needs matplotlib 3.6 or later: {error}"
    except OSError as error:
        message = f"{error.filename}: {error.strerror}"
    except ValueError as error:
        message = str(error)
    else:
        return 0
    print(f"allfold-plot: {message}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
