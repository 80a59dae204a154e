"""The area model: a sheet in, polygons out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import geopandas as gpd
import numpy as np
import shapely
import torch
import xarray as xr
from torch import nn

from mapkit.areas.chips import ChipSampler, predict_by_chips
from mapkit.areas.presets import PRESETS
from mapkit.areas.unprinted import without_unprinted
from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.extraction import Tiling, View, map_views, search_area
from mapkit.engine.masks import MaskBatcher
from mapkit.engine.model import Course, Model
from mapkit.engine.polygons import Pieces, outline_block, whole_polygons
from mapkit.engine.preset import Preset
from mapkit.engine.windows import WindowSampler, zoom_between
from mapkit.errors import ArgumentError
from mapkit.features.results import make_results
from mapkit.features.selection import polygon_parts
from mapkit.files import PathLike
from mapkit.metrics.tallies import Tally, area_tally
from mapkit.networks.dense import AreaObjective, DenseNetwork
from mapkit.networks.unet import DiceObjective, UNet
from mapkit.sheets.frame import Frame
from mapkit.sheets.writing import write_cog
from mapkit.training.devices import Device, best_precision

_TILING = Tiling(size=1024, halo=96, stride=16)
_RIM = 8  # pixels
_SMOOTHING = 0.7  # pixels
_TOLERANCE = 0.3  # pixels


class AreaModel(Model):
    """Outlines areas. Make one with `mapkit.areas.train` or `mapkit.load_model`."""

    kind = "areas"
    default_class = "area"
    presets = PRESETS

    def extract(
        self, sheet: xr.DataArray, within: Any = None, device: Device = None, min_size: float = 30
    ) -> gpd.GeoDataFrame:
        """Outline a sheet's areas as valid, smoothed Polygons. Those of different classes may overlap.

        `within` is where to look: polygons, by default the map face. Areas and holes of under
        `min_size` square pixels are left out.
        """
        if not 0 <= min_size < np.inf:
            raise ArgumentError(f"min_size must be a number of square pixels, not {min_size}.")
        predict, frame, area = self._predictor(device), Frame.of(sheet), search_area(sheet, within)
        zoom = zoom_between(frame.dpi, self.dpi)
        blocks = list(map_views(partial(_outline, predict, self.threshold), sheet, area, zoom, _TILING))
        found = whole_polygons(blocks, area, min_size, _TOLERANCE / zoom)
        labels = [self.classes[number] for number in found.classes]
        return make_results(found.polygons, labels, found.means[:, 0], frame, self.name, "area_m2", area)

    def write_probability(self, sheet: xr.DataArray, path: PathLike, within: Any = None, device: Device = None) -> None:
        """Write a cloud-optimized GeoTIFF on the sheet's grid, with a band for each class.

        Its bytes are percents, scaled to 0 to 1. Outside `within` they are nodata.
        """
        predict, frame, area = self._predictor(device), Frame.of(sheet), search_area(sheet, within)
        blocks = map_views(partial(_percents, predict), sheet, area, zoom_between(frame.dpi, self.dpi), _TILING)
        write_cog(path, frame, self.classes, blocks, area, scale=0.01)

    def tally(self, found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, tolerance: float) -> Tally:
        """Count what Dice, IoU, precision, recall, specificity and accuracy are made of."""
        return area_tally(found, truth, area)

    def _build_network(self) -> nn.Module:
        return (UNet if self.preset.name == "paper" else DenseNetwork)(self.preset.network, len(self.classes))

    @classmethod
    def _prepare(cls, examples: Any, unnamed: str) -> list[Example]:
        return [
            one.reduced_to(polygon_parts, "polygons") for one in prepare_examples(examples, cls.default_class, unnamed)
        ]

    def _course(self, examples: Sequence[Example], seed: int, fine_tuning: bool) -> Course:
        preset = self.preset
        if preset.name == "paper":
            chips = ChipSampler(examples, preset, self.dpi, seed)
            batcher = MaskBatcher(examples, self.classes, _RIM)
            return self._windowed(DiceObjective(self.network, fine_tuning), chips, batcher)
        examples = without_unprinted(examples)
        sampler = WindowSampler(examples, preset.window, self.dpi, preset.augmentation, seed)
        batcher = MaskBatcher(examples, self.classes, _RIM)
        course = self._windowed(AreaObjective(self.network, fine_tuning), sampler, batcher)
        return course._replace(batches=(batch.collaged(sampler.rng) for batch in course.batches))

    def _predictor(self, device: Device) -> Callable[[View], np.ndarray]:
        return partial(_predict, self._ready(device), self.preset)


train = AreaModel.train


def _predict(network: nn.Module, preset: Preset, view: View) -> np.ndarray:
    """Give (classes, rows, columns) probabilities over a view, smoothed a little."""
    image = torch.from_numpy(view.image).to(next(network.parameters()).device)
    with best_precision(image.device):
        if preset.name == "paper":
            maps = predict_by_chips(network, preset.window, preset.network.trim, image)
        else:
            maps = network(image[None])[0].sigmoid()
            if preset.augmentation.turn:  # a network taught by few polygons errs differently on the picture upside down
                maps = (maps + network(image.flip(0, 1)[None])[0].sigmoid().flip(1, 2)) / 2
    spread = _SMOOTHING * maps.shape[1] / len(image)
    return np.stack([cv2.GaussianBlur(one, (0, 0), spread) for one in maps.cpu().numpy()])


def _outline(predict: Callable[[View], np.ndarray], threshold: float, view: View) -> Pieces:
    return outline_block(predict(view), threshold, view)


def _percents(predict: Callable[[View], np.ndarray], view: View) -> tuple[tuple[int, ...], np.ndarray]:
    return view.block.core, np.stack([np.rint(100 * view.on_core(one)).astype(np.uint8) for one in predict(view)])
