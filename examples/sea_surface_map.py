"""Draws the two maps of sea_surface.py."""

import calendar
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray


def draw_maps(
    longitude: NDArray[np.float64],
    latitude: NDArray[np.float64],
    mean: NDArray[np.float32],
    warmest_month: NDArray[np.int64],
    path: Path,
) -> None:
    figure = Figure(figsize=(10, 9), layout="constrained")
    figure.suptitle("Sea-surface temperature in the COADS climatology", fontsize=15)
    upper, lower = figure.subplots(2)
    unseen = warmest_month < 0

    degrees = np.where(unseen, np.nan, mean)
    mesh = upper.pcolormesh(longitude, latitude, degrees, cmap="RdYlBu_r", vmin=-2, vmax=30)
    figure.colorbar(mesh, label="°C")

    months = np.where(unseen, np.nan, warmest_month)
    # The scale is a circle, so its ends would give January and December one colour.
    year = ListedColormap(colormaps["twilight_shifted"]((np.arange(12) + 0.5) / 12))
    mesh = lower.pcolormesh(longitude, latitude, months, cmap=year, vmin=-0.5, vmax=11.5)
    figure.colorbar(mesh).set_ticks(range(12), labels=calendar.month_abbr[1:])

    for axes, title in ((upper, "Annual mean"), (lower, "Warmest month")):
        axes.set(title=title, aspect="equal", facecolor="#8d9488", ylim=(-80, 84))
        axes.set_xticks(range(60, 361, 60), ["60°E", "120°E", "180°", "120°W", "60°W", "0°"])
        axes.set_yticks(range(-60, 61, 30), ["60°S", "30°S", "0°", "30°N", "60°N"])
    figure.savefig(path, dpi=120)
