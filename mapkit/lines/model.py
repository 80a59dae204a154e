"""The line model: a sheet in, a network of lines out."""

from functools import partial
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
import torch
import xarray as xr

from mapkit.engine.extraction import Tiling, View, map_views, search_area
from mapkit.engine.model import Model
from mapkit.engine.windows import Augmentation, zoom_between
from mapkit.features.results import line_results
from mapkit.features.selection import line_parts
from mapkit.lines.candidates import Candidates, join_blocks
from mapkit.lines.presets import LinePreset
from mapkit.lines.tracing import trace
from mapkit.networks.trunk import folded
from mapkit.networks.two_stage import TwoStageLDTR, TwoStageSettings
from mapkit.sheets.frame import Frame
from mapkit.training.devices import Device, best_precision, choose_device
from mapkit.training.loop import Optimization

_TILING = Tiling(size=1024, halo=64, stride=TwoStageLDTR.stride)
_HOPELESS = 0.02  # edges less likely than this are dropped within their block


class LineModel(Model):
    """Traces lines. Make one with `mapkit.lines.train` or `mapkit.load_model`."""

    kind = "lines"
    preset: LinePreset
    network: TwoStageLDTR

    def extract(self, sheet: xr.DataArray, within: Any = None, device: Device = None) -> gpd.GeoDataFrame:
        frame, area = Frame.of(sheet), search_area(sheet, within)
        zoom = zoom_between(frame.dpi, self.dpi)
        predict = partial(_predict, folded(self.network).to(choose_device(device), memory_format=torch.channels_last))
        candidates = join_blocks(map_views(predict, sheet, area, zoom, _TILING), self.preset.network.node_spacing / zoom)
        self._last = candidates
        lines, classes, confidence = trace(candidates, self.threshold, area, 1 / zoom)
        return line_results(lines, [self.classes[index] for index in classes], confidence, frame, self.name)

    def _build_network(self) -> TwoStageLDTR:
        return TwoStageLDTR(self.preset.network, len(self.classes))

    @classmethod
    def _read_preset(cls, settings: dict[str, Any]) -> LinePreset:
        network = {name: tuple(v) if isinstance(v, list) else v for name, v in settings["network"].items()}
        parts = {
            "network": TwoStageSettings(**network),
            "optimization": Optimization(**settings["optimization"]),
            "augmentation": Augmentation(**settings["augmentation"]),
        }
        return LinePreset(**settings | parts)


def _predict(network: TwoStageLDTR, view: View) -> Candidates:
    device = network.to_token.weight.device
    with best_precision(device):
        dense = network(torch.from_numpy(view.image)[None].to(device))
    heat = dense.heat()
    graph = network.connect(dense, heat, network.propose(heat))
    points, strength = view.to_sheet(graph.points[0].cpu().numpy()), graph.edge_probabilities()
    keep = (strength > _HOPELESS) & view.block.owns(points[graph.pairs].mean(axis=1))
    owned = view.block.owns(points) & graph.peaks.real[0]
    return Candidates(points, graph.peaks.classes[0], owned, graph.pairs[keep], strength[keep])
