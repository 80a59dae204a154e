"""Cut the windows that might hold a symbol: at the peaks of a template match, or by sliding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import shapely
import xarray as xr

from mapkit.engine.extraction import Tiling, View, map_views
from mapkit.sheets.panels import crop
from mapkit.symbols.boxes import peaks
from mapkit.symbols.ink import Ink

_BLOCK = 768
_LEAST_LIKENESS = 0.25
_SOFTNESS = 0.8  # pixels of blur, which forgive the engraver's hand


@dataclass(frozen=True)
class Candidates:
    """(N, rows, columns, channels) uint8 `windows`, their (N, 2) `centers`, and their `likeness` to a template."""

    windows: np.ndarray
    centers: np.ndarray
    likeness: np.ndarray


@dataclass(frozen=True)
class Cutter:
    """Cuts windows of `size` (width, height) from a sheet that is resampled by `zoom`."""

    sheet: xr.DataArray
    zoom: float
    size: np.ndarray

    def picture_at(self, center: np.ndarray, margin: int = 0) -> np.ndarray:
        """Cut one RGB window, `margin` pixels wider on each side."""
        size = self.size + 2 * margin
        corner = np.floor(center - size / self.zoom / 2 - 2).clip(0)
        pixels = crop(self.sheet, (*corner, *(center + size / self.zoom / 2 + 2))).values.transpose(1, 2, 0)
        small = cv2.resize(pixels, None, fx=self.zoom, fy=self.zoom, interpolation=cv2.INTER_AREA)
        return cv2.getRectSubPix(small, size.tolist(), ((center - corner) * self.zoom - 0.5).tolist())

    def matching(self, area: shapely.Geometry, ink: Ink, templates: list[np.ndarray], box: np.ndarray) -> Candidates:
        """Cut two-ink windows wherever the ink is at all like a template. `box` is a symbol's size in them."""
        return self._cut(area, partial(_match, ink, templates, box))

    def sliding(self, area: shapely.Geometry, stride: int) -> Candidates:
        """Cut RGB windows on a grid."""
        return self._cut(area, partial(_slide, stride))

    def _cut(self, area: shapely.Geometry, choose: Callable[[View], tuple[np.ndarray, ...]]) -> Candidates:
        tiling = Tiling(_BLOCK, halo=2 * int(self.size.max()), stride=1)
        blocks = map_views(partial(_cut_block, choose, self.size, area), self.sheet, area, self.zoom, tiling)
        return Candidates(*map(np.concatenate, zip(*blocks, strict=True)))


def _cut_block(
    choose: Callable[[View], tuple[np.ndarray, ...]], size: np.ndarray, area: shapely.Geometry, view: View
) -> tuple[np.ndarray, ...]:
    image, spots, likeness = choose(view)
    centers = view.to_sheet(spots + size % 2 / 2)
    wanted = view.block.owns(centers) & shapely.intersects_xy(area, *centers.T)
    (left, top), (right, bottom) = size // 2, size - size // 2
    padded = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REPLICATE)
    every = np.lib.stride_tricks.sliding_window_view(padded, tuple(size[::-1]), axis=(0, 1))
    return every[spots[wanted, 1], spots[wanted, 0]].transpose(0, 2, 3, 1), centers[wanted], likeness[wanted]


def _slide(stride: int, view: View) -> tuple[np.ndarray, ...]:
    first = np.rint(-view.block.origin * view.zoom).astype(int) % stride
    spots = np.mgrid[first[0] : view.image.shape[1] : stride, first[1] : len(view.image) : stride].reshape(2, -1).T
    return view.image, spots, np.zeros(len(spots))


def _match(ink: Ink, templates: list[np.ndarray], box: np.ndarray, view: View) -> tuple[np.ndarray, ...]:
    inks = ink.separate(view.image)
    own = cv2.GaussianBlur(inks[..., 0], (0, 0), _SOFTNESS)
    window = templates[0].shape[::-1]
    variance = (
        cv2.blur(own * own, window, borderType=cv2.BORDER_CONSTANT)
        - cv2.blur(own, window, borderType=cv2.BORDER_CONSTANT) ** 2
    )
    likeness = np.zeros_like(own)
    for template in (cv2.GaussianBlur(one, (0, 0), _SOFTNESS) for one in templates):
        # Concordance, not correlation: faint grain of the right shape must not match.
        covariance = cv2.filter2D(own, -1, (template - template.mean()) / template.size, borderType=cv2.BORDER_CONSTANT)
        np.maximum(likeness, 2 * covariance / (variance + template.var() + 1e-6), out=likeness)
    spots = peaks(likeness, box, _LEAST_LIKENESS)
    return cv2.convertScaleAbs(inks, alpha=255), spots, likeness[spots[:, 1], spots[:, 0]]
