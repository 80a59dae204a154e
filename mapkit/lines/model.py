"""The line model: a sheet in, a network of lines out."""

from collections.abc import Callable
from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import torch
import xarray as xr
from torch import nn

from mapkit.engine.extraction import Tiling, View, map_views, search_area
from mapkit.engine.model import Model
from mapkit.engine.windows import zoom_between
from mapkit.errors import ArgumentError
from mapkit.features.results import line_results
from mapkit.lines.candidates import Candidates
from mapkit.lines.presets import LinePreset
from mapkit.lines.tracing import trace
from mapkit.networks.trunk import folded
from mapkit.sheets.frame import Frame
from mapkit.training.devices import Device, choose_device

_TILING = Tiling(size=1024, halo=64, stride=16)


class LineModel(Model):
    """Traces lines. Make one with `mapkit.lines.train` or `mapkit.load_model`."""

    kind = "lines"
    preset: LinePreset

    def extract(self, sheet: xr.DataArray, within: Any = None, device: Device = None) -> gpd.GeoDataFrame:
        """Trace a sheet's lines, from junction to junction. Lines that meet share a vertex.

        `within` is where to look: polygons, by default the map face. To find more or fewer
        lines, change the model's `threshold`.
        """
        if not 0 < self.threshold < 1:
            raise ArgumentError(f"The model's threshold must lie between 0 and 1, not {self.threshold}.")
        frame, area = Frame.of(sheet), search_area(sheet, within)
        zoom = zoom_between(frame.dpi, self.dpi)
        network = folded(self.network).to(choose_device(device), memory_format=torch.channels_last)
        predict = partial(self.preset.architecture.predict, network, self.preset.window, self.threshold)
        blocks, owned = zip(*map_views(partial(_claim, predict), sheet, area, zoom, _TILING), strict=True)
        candidates = Candidates.stack(blocks).snapped(
            np.concatenate(owned), 1.5 * self.preset.network.node_spacing / zoom
        )
        lines, classes, confidence = trace(candidates, self.threshold, area, unit=1 / zoom)
        return line_results(lines, [self.classes[index] for index in classes], confidence, frame, self.name)

    def _build_network(self) -> nn.Module:
        return self.preset.architecture.network(self.preset.network, len(self.classes))

    @classmethod
    def _read_preset(cls, settings: dict[str, Any]) -> LinePreset:
        return LinePreset.from_dict(settings)


def _claim(predict: Callable[[View], Candidates], view: View) -> tuple[Candidates, np.ndarray]:
    """Predict a block, keep the edges whose middles it owns, and tell which nodes it owns.

    An edge may end at a node in the halo; later that end moves to the neighbor's own node.
    """
    seen = predict(view)
    points = view.to_sheet(seen.points)
    keep = view.block.owns(points[seen.edges].mean(axis=1))
    return Candidates(points, seen.classes, seen.edges[keep], seen.strength[keep]), view.block.owns(points)
