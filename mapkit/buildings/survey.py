"""What a whole sheet tells before its blocks are read: its paper, its mapped ground, and the size of its lettering."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
import torch
import xarray as xr
from affine import Affine
from rasterio.features import shapes as traced_shapes

from mapkit.errors import SheetError
from mapkit.networks.plan_reader import STORIES, PlanReader
from mapkit.sheets.blocks import read_overview
from mapkit.sheets.cutouts import cut_outs
from mapkit.sheets.frame import Frame
from mapkit.training.devices import best_precision

_OVERVIEW = 1500
_COLORED = 9  # gray levels by which a wash's color differs from what the paper and the ink make between them
_ZOOMS = 2.0 ** np.arange(-2.5, 1.1, 0.5)
_SPOTS, _WINDOW = 6, 192


@dataclass(frozen=True)
class Survey:
    """The `paper`'s RGB, the `ground` in pixels that is not blank white, and (N, 2) `spots` where color is densest."""

    paper: np.ndarray
    ground: shapely.Geometry
    spots: np.ndarray

    @classmethod
    def of(cls, sheet: xr.DataArray) -> "Survey":
        """Look over a sheet, and refuse one that has print but no color."""
        frame, (overview, factor) = Frame.of(sheet), read_overview(sheet, _OVERVIEW)
        lightness = overview.mean(axis=2)
        blank = cv2.morphologyEx((lightness == 255).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)) > 0
        if blank.all() or np.quantile(lightness[~blank], 0.9) > 250:  # the paper itself is white
            blank[:] = False
        paper = np.median(overview[~blank & (lightness >= np.median(lightness[~blank]))][::7], axis=0)

        colored = _colored(overview, lightness, ~blank)
        # A part of a colored scan may hold no building. Its paper is not quite gray, though.
        should_have_color = not (frame.panel or any(frame.corner)) or np.ptp(overview[~blank][::7], axis=1).mean() < 2
        if should_have_color and colored.mean() < 2e-5 and (lightness < 0.8 * paper.mean()).any():
            raise SheetError(
                f"{frame.name} has no color, as on a microfilm copy, and buildings are told by their washes. Use a "
                "color scan, or outline some buildings and learn them with mapkit.areas.train."
            )
        pieces = traced_shapes(np.ones_like(blank, np.uint8), ~blank, transform=Affine.scale(factor))
        ground = shapely.union_all([shapely.geometry.shape(piece) for piece, _ in pieces]).simplify(1.5 * factor)
        return cls(paper, ground.buffer(0).intersection(frame.box), factor * _densest(colored))

    def zoom(self, sheet: xr.DataArray, network: PlanReader) -> float | None:
        """Find the factor that brings the story figures to the size that the network knows, if it can read any."""
        first = self._vote(sheet, network, _ZOOMS)
        second = first and self._vote(sheet, network, np.array([first]))
        return second and 2 ** (round(8 * np.log2(second)) / 8)  # in steps, so that slices of a scan mostly agree

    def _vote(self, sheet: xr.DataArray, network: PlanReader, zooms: np.ndarray) -> float | None:
        """Read the spots at each zoom. Every clear figure tells by how much that zoom is off."""
        zooms, spots = zooms.repeat(len(self.spots)), np.tile(self.spots, (len(zooms), 1))
        if not len(spots):
            return None
        half = _WINDOW / 2 / zooms[:, None]
        images = torch.from_numpy(np.stack(cut_outs(sheet, np.hstack([spots - half, spots + half]), 1, _WINDOW)))
        device = next(network.parameters()).device
        with torch.inference_mode(), best_precision(device):
            readings = [network(some.to(device)) for some in images.split(12)]
        plans, marks, scale = (torch.cat(parts).cpu() for parts in zip(*readings, strict=True))
        inside = torch.nn.functional.avg_pool2d(plans[:, 0].sigmoid(), 4)
        # A lone stroke, the figure 1, looks alike at any size.
        clear = (
            marks.softmax(1)[:, 1 : 1 + len(STORIES)].amax(1) * inside * (0.3 + 0.7 * (marks.argmax(1) > 1))
        ).numpy()
        window, row, column = np.nonzero(clear > 0.2)
        if not len(window):
            return None
        off = scale.numpy()[window, row, column]
        weights = clear[window, row, column] * np.exp(-((off / 0.3) ** 2)) * zooms[window]
        return float(np.exp(np.quantile(np.log(zooms[window]) - off, 0.5, weights=weights, method="inverted_cdf")))


def _colored(overview: np.ndarray, lightness: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    """Mark the pixels whose color is not the usual one for their lightness, as it always is on a toned copy."""
    hues = overview[..., ::2].astype(np.float32) - overview[..., 1:2]
    usual = np.polynomial.polynomial.polyfit(lightness[mapped][::5] / 255, hues[mapped][::5], 2, full=True)[0]
    by_level = np.polynomial.polynomial.polyval(np.arange(256) / 255, usual).T.astype(np.float32)
    odd = (np.abs(hues - by_level[lightness.astype(np.uint8)]).max(axis=2) > _COLORED) & mapped
    return cv2.erode(odd.view(np.uint8), np.ones((2, 2), np.uint8)) > 0


def _densest(colored: np.ndarray) -> np.ndarray:
    """Pick spots where color often starts and stops, as among houses and not on a river."""
    reach = max(max(colored.shape) // 30, 8)
    edges = cv2.morphologyEx(colored.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    density = cv2.blur(edges.astype(np.float32), (reach, reach)) * colored
    spots: list[tuple] = []
    while len(spots) < _SPOTS and density.max() > 0:
        spots.append(np.unravel_index(density.argmax(), density.shape)[::-1])
        cv2.circle(density, tuple(map(int, spots[-1])), 3 * reach, 0, cv2.FILLED)
    return np.array(spots, float).reshape(-1, 2) + 0.5
