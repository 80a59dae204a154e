"""The building model: a Sanborn sheet in, buildings out."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import as_file, files
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import torch
import xarray as xr
from torch import nn

from mapkit import samples
from mapkit.buildings import colors, published, reading
from mapkit.buildings.findings import Findings
from mapkit.buildings.labels import BUILDING, MATERIALS, Lessons, with_roles
from mapkit.buildings.outlines import regularized, united
from mapkit.buildings.parts import assemble
from mapkit.buildings.presets import PRESETS
from mapkit.buildings.survey import Survey
from mapkit.buildings.targets import DPI, PlanBatcher
from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.model import Course, Model
from mapkit.engine.preset import Preset
from mapkit.engine.windows import WindowSampler, zoom_between
from mapkit.errors import FeatureError
from mapkit.features.coordinates import area_in_pixels
from mapkit.features.results import make_results
from mapkit.features.selection import clipped, polygon_parts
from mapkit.metrics.tallies import Tally, object_tally
from mapkit.networks.detectors import BoxObjective, mask_rcnns
from mapkit.networks.plan_reader import PlanObjective, PlanReader
from mapkit.sheets.frame import Frame
from mapkit.training.devices import Device
from mapkit.training.model_file import read_model

_REHEARSED_SHEETS = 8
_USER_WEIGHT = 5  # of a sampled color against a usual one
_ATTRIBUTES = {"material": "string", "use": "string", "stories": float}


class BuildingModel(Model):
    """Reads Sanborn sheets. Make one with `default_model`, `mapkit.buildings.train` or `mapkit.load_model`."""

    kind = "buildings"
    default_class = BUILDING
    presets = PRESETS

    def extract(
        self, sheet: xr.DataArray, within: Any = None, device: Device = None, parts: bool = False
    ) -> gpd.GeoDataFrame:
        """Find every building, with its `material`, `use` and `stories`. What cannot be read is null.

        `within` is where to look, by default the whole sheet. With `parts`, each row is a wing, a
        porch or another part, with its own attributes and its `building_id`.
        """
        frame, (findings, area) = Frame.of(sheet), self._find(sheet, within, device)
        table = assemble(findings)
        table["geometry"] = _largest(clipped(table["geometry"].to_numpy(), area))
        groups = table.groupby("building")
        whole = table[table["main"]].set_index("building").sort_index()
        by_material = table.groupby(["building", "material"])["size"].sum().sort_values().reset_index("material")
        whole["material"] = by_material["material"].groupby(level=0).last()
        # A main part may lack the figure that a partition has left on its other side.
        same_room = table[table["compartment"] == table["building"].map(whole["compartment"])]
        whole["stories"] = whole["stories"].fillna(same_room.sort_values("size").groupby("building")["stories"].last())
        whole["geometry"] = np.array(
            [united(own.to_numpy(), findings.figure, findings.wall) for _, own in groups["geometry"]], object
        )

        buildings = self._results(whole, findings, area, frame)
        if not parts:
            return buildings
        results = self._results(table, findings, area, frame)
        results.insert(1, "building_id", buildings["id"].array[whole.index.get_indexer(table["building"])])
        return results

    def marks(self, sheet: xr.DataArray, within: Any = None, device: Device = None) -> gpd.GeoDataFrame:
        """Find a box for each figure and use mark, with its reading as the `label`."""
        findings, area = self._find(sheet, within, device)
        rooms = shapely.STRtree(findings.rooms["geometry"].to_numpy())
        marks = findings.marks.iloc[
            np.unique(rooms.query(shapely.points(findings.marks[["x", "y"]].to_numpy()), "dwithin", findings.wall)[0])
        ]
        centers, sizes = marks[["x", "y"]].to_numpy(), marks[["width", "height"]].to_numpy()
        boxes = shapely.box(*(centers - sizes / 2).T, *(centers + sizes / 2).T)
        sureness = marks["presence"] * marks["confidence"]
        return make_results(boxes, marks["name"], sureness.to_numpy(), Frame.of(sheet), self.name, "area_m2", area)

    def tally(self, found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, tolerance: float) -> Tally:
        """Count what the footprints' precision, recall and F1 are made of, at an IoU of 0.5."""
        return object_tally(found, truth, area)

    def _find(self, sheet: xr.DataArray, within: Any, device: Device) -> tuple[Findings, shapely.Geometry]:
        network, frame, survey = self._ready(device), Frame.of(sheet), Survey.of(sheet)
        area = frame.outline if within is None else area_in_pixels(within, frame, "within")
        by_tag = zoom_between(frame.dpi, self.dpi)
        if self.preset.name == "paper":
            findings = published.read_sheet(network, sheet, area, by_tag, self.threshold)
        else:
            findings = reading.read_sheet(
                network, sheet, area, survey.zoom(sheet, network) or by_tag, survey.paper, self.threshold
            )
        return findings, shapely.union_all(polygon_parts([area.intersection(survey.ground.buffer(findings.wall))])[0])

    def _results(
        self, table: pd.DataFrame, findings: Findings, area: shapely.Geometry, frame: Frame
    ) -> gpd.GeoDataFrame:
        shapes = regularized(table["geometry"].to_numpy(), findings.figure)
        results = make_results(
            shapes, [BUILDING] * len(table), table["confidence"].to_numpy(), frame, self.name, "area_m2", area
        )
        for name, kind in _ATTRIBUTES.items():
            results.insert(len(results.columns) - 1, name, table[name].astype(kind).array)
        return results

    def _build_network(self) -> nn.Module:
        settings = self.preset.network
        network = mask_rcnns(settings, published.GROUPS) if self.preset.name == "paper" else PlanReader(settings)
        network.register_buffer("colors", torch.zeros((colors.LEVELS,) * 3, dtype=torch.uint8))
        return network

    @classmethod
    def _prepare(cls, examples: Any, unnamed: str) -> list[Example]:
        return prepare_examples(examples, BUILDING, relabel=with_roles)

    @classmethod
    def _untrained(cls, preset: Preset, examples: Sequence[Example], start: Self | None) -> Self:
        if not any(len(example.shapes) or len(example.rejected) for example in examples):
            raise FeatureError("There is no label to learn from. Give color samples, buildings or boxes around marks.")
        model = cls(preset, [BUILDING], DPI if preset.name == "fast" else cls._dpi_for(examples, start))
        if start or (preset.name == "fast" and preset.network.pretrained):
            model.inherit(start or default_model())
        elif preset.name == "paper":
            model.network.load_pretrained()
        return model

    def _course(self, examples: Sequence[Example], seed: int, fine_tuning: bool) -> Course | None:
        preset, rng, lessons = self.preset, np.random.default_rng(seed), [Lessons.of(example) for example in examples]
        sampled = [
            colors.sample_colors(one.sheet, own.colors, own.color_names, rng)
            for one, own in zip(examples, lessons, strict=True)
        ]
        if preset.name == "paper":
            self._fit_raw_colors(*colors.pooled(sampled), fine_tuning)
            marked = [one for one, own in zip(examples, lessons, strict=True) if len(own.marks) or len(own.stables)]
            if not marked and not fine_tuning:
                raise FeatureError(
                    "preset='paper' learns to read from your labels alone. Give boxes around some marks too."
                )
            if not marked:
                return None
            sampler = WindowSampler(marked, preset.window, self.dpi, preset.augmentation, seed)
            return self._windowed(BoxObjective(self.network), sampler, published.MarkBatcher(marked))

        if not preset.network.pretrained:
            self._fit_tints([], rng, fine_tuning)
        else:
            surveys = [Survey.of(example.sheet) for example in examples]
            self._fit_tints(
                [
                    (colors.WHITE * pixels / survey.paper, names)
                    for (pixels, names), survey in zip(sampled, surveys, strict=True)
                ],
                rng,
                fine_tuning,
            )
            if not any(
                len(own.footprints) or len(own.marks) or len(own.stables) or len(one.rejected)
                for one, own in zip(examples, lessons, strict=True)
            ):
                return None
            examples = [*map(self._at_its_scale, examples, surveys), *_rehearsal(seed)]
        sampler = WindowSampler(examples, preset.window, self.dpi, preset.augmentation, seed)
        return self._windowed(PlanObjective(self.network), sampler, PlanBatcher(examples))

    def _at_its_scale(self, example: Example, survey: Survey) -> Example:
        zoom = survey.zoom(example.sheet, self._ready("cpu"))
        return replace(example, frame=replace(example.frame, dpi=DPI / zoom)) if zoom else example

    def _fit_tints(
        self, sampled: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator, fine_tuning: bool
    ) -> None:
        usual = colors.usual_tints(rng)
        pixels, names = colors.pooled([usual, *sampled])
        weights = np.where(np.arange(len(names)) < len(usual[1]), 1, _USER_WEIGHT)
        table = colors.fit_table(pixels, names, weights)
        if fine_tuning:  # where the new samples change nothing, what earlier ones taught stands
            table = np.where(table == colors.fit_table(*usual), self.network.colors.numpy(), table)
        self.network.colors[:] = torch.from_numpy(table)

    def _fit_raw_colors(self, pixels: np.ndarray, names: np.ndarray, fine_tuning: bool) -> None:
        if {"paper", "ink"} <= set(names) and set(names) & set(MATERIALS):
            self.network.colors[:] = torch.from_numpy(colors.fit_table(pixels, names))
        elif not fine_tuning:
            raise FeatureError("preset='paper' needs color samples labeled 'paper' and 'ink', and of each material.")


train = BuildingModel.train


def default_model() -> BuildingModel:
    """The model that mapkit ships. It has seen only synthetic sheets."""
    with as_file(files(__package__) / "default.safetensors") as path, torch.random.fork_rng(devices=[]):
        return BuildingModel.restore(*read_model(path))


def _rehearsal(seed: int) -> list[Example]:
    """Synthetic sheets to train on beside the user's, so that what those do not show is not forgotten."""
    sheets = (
        samples.sanborn(seed * _REHEARSED_SHEETS + number, 800, 0.15).example for number in range(_REHEARSED_SHEETS)
    )
    return prepare_examples(sheets, BUILDING, relabel=with_roles)


def _largest(shapes: np.ndarray) -> np.ndarray:
    """Keep the largest Polygon of each shape."""
    polygons, source = polygon_parts(shapes)
    order = np.argsort(shapely.area(polygons))
    largest = np.full(len(shapes), shapely.Polygon())
    largest[source[order]] = polygons[order]
    return largest
