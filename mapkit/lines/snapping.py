"""Snap a line of a few rough clicks to the ink between them."""

from dataclasses import replace

import numpy as np
import shapely
import xarray as xr
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from mapkit.errors import FeatureError
from mapkit.lines.placement import POINT_SPACING
from mapkit.lines.profile import ALONG, HALF_WIDTH, INKS, Profile, cross_sections, describe
from mapkit.lines.strips import read_strips
from mapkit.sheets.frame import Frame

_REACH = (12, 40)  # the least and most that the line may stray from the curve through the clicks
_REACH_SHARE = 0.2  # of the longest step between clicks
_FINE_REACH = 3
_CLICK_SPREAD = 4.0  # pixels
_SLIDES = np.arange(-3, 4)
_STIFFNESS = 0.1
_MIN_CONTRAST = 10  # gray levels
_SEPARATION = 6  # of a clean stroke from its background; with less, the paper beside a stroke scores as well


def snap(sheet: xr.DataArray, line: shapely.LineString) -> shapely.LineString:
    """Move a roughly clicked line, in the sheet's coordinates, onto the printed line that passes by its vertices.

    Click within a few pixels of the print, at each end and each bend. Where no printed line
    fits, the line is returned as it is.
    """
    if not isinstance(line, shapely.LineString) or not line.length:
        raise FeatureError(f"snap takes one LineString of some length, not {str(line)[:60]}.")
    frame = Frame.of(sheet)
    snapped = snap_in_pixels(sheet, frame.to_pixels(line))
    return line if snapped is None else frame.to_world(snapped)


def snap_in_pixels(sheet: xr.DataArray, line: shapely.LineString) -> shapely.LineString | None:
    """`snap` in the sheet's own pixels. Gives None where no printed line fits."""
    clicks = shapely.get_coordinates(shapely.remove_repeated_points(line))
    stations = np.r_[0, np.cumsum(np.hypot(*np.diff(clicks, axis=0).T))]
    if stations[-1] < 4 * POINT_SPACING:
        return None
    along = np.linspace(0, stations[-1], round(stations[-1] / POINT_SPACING) + 1)
    curve = CubicSpline(stations, clicks, bc_type="natural")(along)
    reach = round(np.clip(_REACH_SHARE * np.diff(stations).max(), *_REACH))
    slack = _CLICK_SPREAD + np.abs(along[:, None] - stations).min(axis=1) ** 1.5 / 8

    across, strips = _straightened(sheet, curve, reach)
    tether = 0.5 * (np.arange(-reach, reach + 1) / slack[:, None]) ** 2
    # Which ink and stroke is meant shows only in which one runs on, unbroken, past every click.
    guesses = [replace(guess, separation=_SEPARATION) for guess in Profile.guesses(strips)]
    offsets, totals = _best_paths(np.array([guess.evidence(strips) for guess in guesses]) - tether)
    sections = cross_sections(strips, offsets[totals.argmax()])
    if np.ptp(np.median(sections[..., : len(INKS)], axis=0), axis=0).max() < _MIN_CONTRAST:
        return None
    profile = guesses[totals.argmax()].refit(sections)
    offsets, _ = _best_paths((profile.evidence(strips) - tether)[None])

    curve = curve + across * gaussian_filter1d(offsets[0].astype(float), 2, mode="nearest")[:, None]
    across, strips = _straightened(sheet, curve, _FINE_REACH)
    offsets, _ = _best_paths(profile.evidence(strips)[None] - 0.03 * np.arange(-_FINE_REACH, _FINE_REACH + 1) ** 2)
    curve = curve + across * gaussian_filter1d(offsets[0].astype(float), 1.5, mode="nearest")[:, None]
    return shapely.LineString(curve).simplify(0.3)


def _straightened(sheet: xr.DataArray, curve: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """Return unit vectors across a curve, all to one side, and the described strips along them."""
    steps = gaussian_filter1d(np.gradient(curve, axis=0), 2, axis=0, mode="nearest")
    across = steps[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*steps.T), 1e-9)[:, None]
    return across, read_strips(sheet, curve, across, reach + HALF_WIDTH, ALONG, describe)


def _best_paths(gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Viterbi through each of (H, N, 2 R + 1) tables. Returns the (H, N) offsets and their (H,) totals."""
    count, length, width = gains.shape
    sources = np.clip(np.arange(width)[:, None] + _SLIDES, 0, width - 1)
    totals, came_from = gains[:, 0], np.zeros(gains.shape, int)
    for step in range(1, length):
        options = totals[:, sources] - _STIFFNESS * _SLIDES**2
        came_from[:, step] = sources[np.arange(width), options.argmax(axis=2)]
        totals = options.max(axis=2) + gains[:, step]
    paths = np.empty((count, length), int)
    paths[:, -1] = totals.argmax(axis=1)
    for step in range(length - 1, 0, -1):
        paths[:, step - 1] = came_from[np.arange(count), step, paths[:, step]]
    return paths - width // 2, totals.max(axis=1)
