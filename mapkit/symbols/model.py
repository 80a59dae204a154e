"""The symbol model: a sheet in, a box for each symbol out."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import geopandas as gpd
import numpy as np
import shapely
import torch
import xarray as xr
from torch import nn

from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.extraction import Tiling, View, map_views, search_area
from mapkit.engine.masks import MaskBatcher
from mapkit.engine.model import Course, Model
from mapkit.engine.windows import WindowSampler, zoom_between
from mapkit.errors import FeatureError
from mapkit.features.results import make_results
from mapkit.features.selection import polygon_parts
from mapkit.metrics.tallies import Tally, object_tally
from mapkit.networks.dense import CELL, DenseNetwork, MaskObjective
from mapkit.networks.window_classifier import WindowClassifier, WindowObjective
from mapkit.sheets.frame import Frame
from mapkit.symbols.boxes import boxes_at, centers_of, one_each, peaks, sizes_of
from mapkit.symbols.presets import PRESETS
from mapkit.symbols.seeds import DEFAULT_CLASS
from mapkit.training.devices import Device, best_precision

_LENGTH = 28  # pixels; the network sees sheets shrunk until its first class's symbol is no longer
_SPOT = 0.25  # of a symbol's mean side: the radius of the spot that marks its center
_RIM = 6  # pixels


class SymbolModel(Model):
    """Finds symbols. Make one with `mapkit.symbols.train` or `mapkit.load_model`."""

    kind = "symbols"
    default_class = DEFAULT_CLASS
    presets = PRESETS

    def extract(self, sheet: xr.DataArray, within: Any = None, device: Device = None) -> gpd.GeoDataFrame:
        """Find a box for each symbol, of its class's usual size. `symbols.outline` turns them into areas.

        `within` is where to look: polygons, by default the map face.
        """
        network, frame, area = self._ready(device), Frame.of(sheet), search_area(sheet, within)
        to_model = zoom_between(frame.dpi, self.dpi)
        cell = self.preset.network.stride if self.preset.name == "paper" else CELL
        tiling = Tiling(size=1024, halo=48, stride=cell if self.preset.name == "paper" else 16)
        find = partial(_find, network, self._sizes * self._shrink / cell, self.threshold)
        found = np.vstack(list(map_views(find, sheet, area, to_model * self._shrink, tiling)))
        found, sizes = found[shapely.intersects_xy(area, *found[:, :2].T)], self._sizes / to_model
        found = found[one_each(found[:, :2], found[:, 2], sizes.min(axis=0))]
        classes = found[:, 3].astype(int)
        labels = [self.classes[number] for number in classes]
        return make_results(
            boxes_at(found[:, :2], sizes[classes]), labels, found[:, 2], frame, self.name, "area_m2", area
        )

    def tally(self, found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, tolerance: float) -> Tally:
        """Count what precision, recall and F1 are made of. A box is right if it holds a true symbol's center."""
        return object_tally(found, shapely.centroid(truth), area)

    @property
    def _sizes(self) -> np.ndarray:
        """Each class's (width, height), at the model's dpi."""
        return self.network.sizes.cpu().numpy().astype(float)

    @property
    def _shrink(self) -> float:
        return min(_LENGTH / self._sizes[0].max(), 1)

    def _build_network(self) -> nn.Module:
        network = (WindowClassifier if self.preset.name == "paper" else DenseNetwork)(
            self.preset.network, len(self.classes)
        )
        network.register_buffer("sizes", torch.zeros(len(self.classes), 2))
        return network

    @classmethod
    def _prepare(cls, examples: Any, unnamed: str) -> list[Example]:
        prepared = prepare_examples(examples, cls.default_class, unnamed)
        # Negatives may be lines or points.
        return [
            replace(one, rejected=_with_breadth(one.rejected)).reduced_to(polygon_parts, "boxes") for one in prepared
        ]

    def _course(self, examples: Sequence[Example], seed: int, fine_tuning: bool) -> Course:
        self._measure(examples)
        spotted = [replace(example, shapes=self._spots(example)) for example in examples]
        preset = self.preset
        sampler = WindowSampler(spotted, preset.window, self.dpi, preset.augmentation, seed, self._shrink)
        objective = (WindowObjective if preset.name == "paper" else MaskObjective)(self.network, fine_tuning)
        return self._windowed(objective, sampler, MaskBatcher(spotted, self.classes, _RIM))

    def _measure(self, examples: Sequence[Example]) -> None:
        """Note the size of each new class's symbols."""
        sizes = np.vstack([sizes_of(one.shapes) * zoom_between(one.frame.dpi, self.dpi) for one in examples])
        names = np.concatenate([example.classes for example in examples])
        for number, name in enumerate(self.classes):
            if not self._sizes[number].any():
                self.network.sizes[number] = torch.from_numpy(np.median(sizes[names == name], axis=0))
        if (spread := self._sizes.max(axis=1)).max() > 3 * spread.min():
            raise FeatureError(
                f"The classes' boxes are from {spread.min():.0f} to {spread.max():.0f} pixels long. Give one box for "
                "each symbol, and train a model for each size."
            )

    def _spots(self, example: Example) -> np.ndarray:
        """What the network should mark of each symbol: its middle, or the places of the windows that hold it."""
        centers, zoom = centers_of(example.shapes), zoom_between(example.frame.dpi, self.dpi)
        if self.preset.name == "paper":
            return boxes_at(centers, np.full(2, self.preset.network.stride / zoom / self._shrink))
        radius = max(_SPOT * np.sqrt(self._sizes.prod(axis=1)).min(), CELL / self._shrink) / zoom
        return shapely.buffer(shapely.points(centers), radius, quad_segs=3)


train = SymbolModel.train


def _with_breadth(shapes: np.ndarray) -> np.ndarray:
    return np.where(shapely.area(shapes) > 0, shapes, shapely.buffer(shapes, _RIM, quad_segs=2))


def _find(network: nn.Module, sizes: np.ndarray, threshold: float, view: View) -> np.ndarray:
    """List the block's own symbols as (N, 4) x, y, confidence and class. `sizes` are in cells of the network's maps."""
    image = torch.from_numpy(view.image).to(next(network.parameters()).device)
    with best_precision(image.device):
        maps = network(image[None])[0].sigmoid().cpu().numpy()
    cell, rows = len(image) / maps.shape[1], [np.empty((0, 4))]
    for number, (chance, size) in enumerate(zip(maps, sizes, strict=True)):
        if chance.max() > threshold:
            # A spot has a flat top. Blurred, it peaks in its middle.
            spots = peaks(cv2.GaussianBlur(chance, (0, 0), _SPOT * size.min()), size, threshold / 4)
            confidence = chance[spots[:, 1], spots[:, 0]]
            centers = view.to_sheet((spots + 0.5) * cell)
            own = view.block.owns(centers) & (confidence > threshold)
            rows.append(np.column_stack([centers, confidence, np.full(len(centers), number)])[own])
    return np.vstack(rows)
