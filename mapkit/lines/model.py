"""The line model: a sheet in, a network of lines out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr
from torch import nn

from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.extraction import Tiling, View, map_views, search_area
from mapkit.engine.model import Course, Model
from mapkit.engine.windows import WindowSampler, zoom_between
from mapkit.features.results import make_results
from mapkit.features.selection import DEFAULT_LINE_CLASS, line_parts
from mapkit.lines.batches import Batcher
from mapkit.lines.candidates import Candidates
from mapkit.lines.presets import ARCHITECTURES, PRESETS
from mapkit.lines.tracing import trace
from mapkit.metrics.tallies import Tally, line_tally
from mapkit.networks.one_stage import OneStageSettings
from mapkit.sheets.frame import Frame
from mapkit.training.devices import Device

_TILING = Tiling(size=1024, halo=64, stride=16)


class LineModel(Model):
    """Traces lines. Make one with `mapkit.lines.train` or `mapkit.load_model`."""

    kind = "lines"
    default_class = DEFAULT_LINE_CLASS
    presets = PRESETS

    def extract(self, sheet: xr.DataArray, within: Any = None, device: Device = None) -> gpd.GeoDataFrame:
        """Trace a sheet's lines, from junction to junction. Lines that meet share a vertex.

        `within` is where to look: polygons, by default the map face. To find more or fewer
        lines, change the model's `threshold`.
        """
        network, frame, area = self._ready(device), Frame.of(sheet), search_area(sheet, within)
        zoom = zoom_between(frame.dpi, self.dpi)
        predict = partial(ARCHITECTURES[self.preset.name].predict, network, self.preset.window, self.threshold)
        blocks, owned = zip(*map_views(partial(_claim, predict), sheet, area, zoom, _TILING), strict=True)
        candidates = Candidates.stack(blocks).snapped(
            np.concatenate(owned), 1.5 * self.preset.network.node_spacing / zoom
        )
        lines, classes, confidence = trace(candidates, self.threshold, area, unit=1 / zoom)
        return make_results(
            lines, [self.classes[index] for index in classes], confidence, frame, self.name, "length_m", area
        )

    def tally(self, found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, tolerance: float) -> Tally:
        """Count what correctness, completeness and APLS are made of."""
        return line_tally(found, truth, area, tolerance)

    def _build_network(self) -> nn.Module:
        return ARCHITECTURES[self.preset.name].network(self.preset.network, len(self.classes))

    @classmethod
    def _prepare(cls, examples: Any, unnamed: str) -> list[Example]:
        return [one.reduced_to(line_parts, "lines") for one in prepare_examples(examples, cls.default_class, unnamed)]

    def _course(self, examples: Sequence[Example], seed: int, fine_tuning: bool) -> Course:
        preset = self.preset
        sampler = WindowSampler(examples, preset.window, self.dpi, preset.augmentation, seed)
        node_spacing = preset.network.node_spacing if isinstance(preset.network, OneStageSettings) else None
        objective = ARCHITECTURES[preset.name].objective(self.network, fine_tuning)
        return self._windowed(objective, sampler, Batcher(examples, self.classes, node_spacing))


train = LineModel.train


def _claim(predict: Callable[[View], Candidates], view: View) -> tuple[Candidates, np.ndarray]:
    """Predict a block, keep the edges whose middles it owns, and tell which nodes it owns.

    An edge may end at a node in the halo; later that end moves to the neighbor's own node.
    """
    seen = predict(view)
    points = view.to_sheet(seen.points)
    keep = view.block.owns(points[seen.edges].mean(axis=1))
    return Candidates(points, seen.classes, seen.edges[keep], seen.strength[keep]), view.block.owns(points)
