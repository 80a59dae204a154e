"""Fit a transform from a scan's pixels to local meters."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import pyproj
from affine import Affine

from mapkit.errors import ArgumentError, CoordinateError

Method = Literal["affine", "similarity"] | None

_MIN_BREADTH = 0.02  # of the points' length; a narrower spread leaves the fit across it to chance
_MAX_STRETCH = 1.5  # no paper shrinks like this


@dataclass(frozen=True)
class Fit:
    """A `transform` from the scan's pixels into `crs`, and how far it `misses` each point: (N, 2) meters."""

    transform: Affine
    crs: pyproj.CRS
    misses: np.ndarray

    @property
    def meters_per_pixel(self) -> float:
        """The mean scale."""
        return abs(self.transform.determinant) ** 0.5

    @property
    def residuals(self) -> np.ndarray:
        """The (N, 2) length of each miss, in meters and in pixels."""
        return np.hypot(*self.misses.T)[:, None] / (1, self.meters_per_pixel)

    @property
    def rmse(self) -> float:
        """The root mean square of the misses, in meters."""
        return float(np.sqrt((self.misses**2).sum(axis=1).mean()))


def fit_points(points: pd.DataFrame, method: Method = None) -> Fit:
    """Fit by least squares: by default a similarity to two points, and an affine transform to more."""
    if method not in ("affine", "similarity", None):
        raise ArgumentError(f"method must be 'affine' or 'similarity', not {method!r}.")
    pixels = points[["x", "y"]].to_numpy(float)
    count, needed = len(np.unique(pixels, axis=0)), 3 if method == "affine" else 2
    if count < needed:
        raise CoordinateError(
            f"Too few control points: {count}. Two fit a similarity, three an affine transform, and four show errors."
        )
    crs = _utm_zone(points["lon"].to_numpy(float), points["lat"].to_numpy(float))
    to_meters = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)
    ground = np.column_stack(to_meters.transform(points["lon"], points["lat"]))
    if not np.isfinite(ground).all() or not np.ptp(ground, axis=0).any():
        raise CoordinateError("The control points lie at one place, or half the world apart. Check their lon and lat.")

    source, target = pixels - pixels.mean(axis=0), ground - ground.mean(axis=0)
    affine = np.linalg.lstsq(source, target, rcond=None)[0].T
    spread_out = _breadth(source) >= _MIN_BREADTH and _breadth(target) >= _MIN_BREADTH
    # Rows run down and northings up, so a true fit is negative. A swap can also squash the ground nearly flat.
    if _breadth(source) >= _MIN_BREADTH and _breadth(target) >= _MIN_BREADTH / 20 and np.linalg.det(affine) > 0:
        raise CoordinateError(
            "The control points would mirror the sheet. Two axes look swapped (lon with lat, or x with y), "
            "or a minus sign is missing. y counts pixels down from the top."
        )
    if method == "similarity" or count == 2:
        flipped = source @ (1, -1j)
        turn = np.vdot(flipped, target @ (1, 1j)) / np.vdot(flipped, flipped)
        matrix = np.array([[turn.real, turn.imag], [turn.imag, -turn.real]])
    elif not spread_out:
        raise CoordinateError(
            "The control points are collinear: they lie on one line. Add one well off it, or use method='similarity'."
        )
    elif method is None and (stretch := np.linalg.cond(affine)) > _MAX_STRETCH:
        raise CoordinateError(
            f"The control points stretch the sheet {stretch:.1f} times as much one way as the other, so one of them "
            "is probably wrong. If the map is really drawn so, use method='affine'."
        )
    else:
        matrix = affine
    offset = ground.mean(axis=0) - matrix @ pixels.mean(axis=0)
    return Fit(Affine(*np.column_stack([matrix, offset]).ravel().tolist()), crs, source @ matrix.T - target)


def _breadth(centered: np.ndarray) -> float:
    length, breadth = np.linalg.svd(centered, compute_uv=False)
    return breadth / length


def _utm_zone(lon: np.ndarray, lat: np.ndarray) -> pyproj.CRS:
    if not -80 <= lat.mean() <= 84:
        raise CoordinateError(
            f"The control points lie at latitude {lat.mean():.0f}, beyond UTM. Are lon and lat swapped?"
        )
    middle = np.angle(np.exp(1j * np.radians(lon)).mean(), deg=True)  # right across the antimeridian too
    return pyproj.CRS.from_epsg((32601 if lat.mean() >= 0 else 32701) + int((middle + 180) // 6) % 60)
