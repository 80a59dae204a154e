"""The region model: a map picture in, a box for each region that it shows out."""

import itertools
import logging
import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import torch
import xarray as xr
from torch import nn
from tqdm.auto import tqdm

from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.extraction import core_pool
from mapkit.engine.model import Course, Model
from mapkit.errors import ArgumentError, SheetError
from mapkit.features.coordinates import area_in_pixels
from mapkit.features.results import make_results, results_in_place
from mapkit.features.selection import polygon_parts
from mapkit.files import PathLike
from mapkit.metrics.tallies import Tally, object_tally
from mapkit.networks.detectors import BoxBatch, BoxObjective, retinanets
from mapkit.networks.region_finder import SIZES, RegionFinder, RegionObjective
from mapkit.regions.box_files import ERROR, PATH
from mapkit.regions.pictures import PictureSampler, halved, read_pictures
from mapkit.regions.presets import PRESETS
from mapkit.sheets.blocks import read_overview
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import list_scans, read_small
from mapkit.sheets.panels import crop
from mapkit.training.devices import Device, best_precision

_log = logging.getLogger(__name__)
_LONGEST = 2400  # pixels; a longer picture is shrunk by a whole factor
_HELD_OUT, _FEWEST_TO_HOLD_OUT = 0.08, 40  # pictures
_HELD_OUT_WINDOWS = 256


class RegionModel(Model):
    """Finds named regions. Make one with `mapkit.regions.train` or `mapkit.load_model`."""

    kind = "regions"
    default_class = "region"
    presets = PRESETS

    def extract(self, sheet: xr.DataArray, within: Any = None, device: Device = None) -> gpd.GeoDataFrame:
        """Find a box for each region that a picture shows. Regions may nest, and one may be shown twice.

        `within` is where to look, by default the whole picture.
        """
        network, frame = self._ready(device), Frame.of(sheet)
        area = frame.outline if within is None else area_in_pixels(within, frame, "within")
        found = self._detect(network, *read_overview(crop(sheet, area.bounds), _LONGEST))
        boxes = shapely.box(*(found[:, :4] + np.tile(np.floor(area.bounds[:2]), 2)).T)
        inside = shapely.intersects(area, shapely.centroid(boxes))
        labels = [self.classes[int(number)] for number in found[inside, 4]]
        return make_results(boxes[inside], labels, found[inside, 5], frame, self.name, "area_m2", area)

    def extract_folder(self, pictures: PathLike | Iterable[PathLike], device: Device = None) -> gpd.GeoDataFrame:
        """Search a folder and those below it, or a list of files, into one table.

        Boxes are in each picture's pixels, with its `path_img_file`. A picture that cannot be
        read has a row with no box, and the cause in `error`.
        """
        paths = list_scans(pictures) if isinstance(pictures, str | os.PathLike) else [Path(path) for path in pictures]
        search = partial(self._search, self._ready(device))
        with core_pool(len(paths)) as pool:
            searched = list(tqdm(pool.map(search, paths), "Searching", len(paths), unit="picture", delay=1))
        rows = [
            (str(path), scan, *box)
            for path, (scan, found) in zip(paths, searched, strict=True)
            if scan
            for box in found
        ]
        table = pd.DataFrame(rows, columns=[PATH, "sheet", "left", "top", "right", "bottom", "class", "confidence"])
        boxes = gpd.GeoSeries(shapely.box(*table[["left", "top", "right", "bottom"]].to_numpy(float).T))
        labels = [self.classes[int(number)] for number in table["class"]]
        hits = results_in_place(boxes, labels, table["confidence"], table["sheet"], self.name, "area_m2").assign(
            **{PATH: table[PATH]}
        )
        failures = pd.DataFrame(
            [(str(path), cause) for path, (scan, cause) in zip(paths, searched, strict=True) if not scan],
            columns=[PATH, ERROR],
        )
        if len(failures):
            _log.warning("%d of %d pictures could not be read. See the %r column.", len(failures), len(paths), ERROR)
        table = pd.concat([hits, failures], ignore_index=True).astype({PATH: "string", ERROR: "string"})
        return table[[PATH, *table.columns.drop([PATH, "geometry"]), "geometry"]]

    def tally(self, found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, tolerance: float) -> Tally:
        """Count what precision, recall and F1 are made of, at an IoU of 0.5."""
        return object_tally(found, truth, area)

    def inherit(self, parent: Model) -> None:
        """Copy another model's weights."""
        if self.classes != parent.classes and self.preset.name == "paper" and not self.preset.network.cascade:
            raise ArgumentError("One RetinaNet for all regions cannot take new ones. Leave start= out.")
        super().inherit(parent)

    def _search(self, network: nn.Module, path: Path) -> tuple[str | None, Any]:
        """Give a picture's scan and its boxes, or None and the reason why not."""
        try:
            scan, image, factor = read_small(path, _LONGEST)
        except SheetError as error:
            return None, str(error)
        return scan, self._detect(network, image, factor)

    def _detect(self, network: Any, image: np.ndarray, factor: int) -> np.ndarray:
        copies = [image]
        while self.preset.name == "fast" and max(copies[-1].shape) > 0.8 * SIZES[1] and min(copies[-1].shape[:2]) > 1:
            copies.append(halved(copies[-1]))
        whole, *shrunk = (torch.from_numpy(copy).to(next(network.parameters()).device) for copy in copies)
        with torch.inference_mode(), best_precision(whole.device):
            found = (network.detect(whole, shrunk) if shrunk else network.detect(whole)).cpu().numpy().astype(float)
        found[:, :4] = factor * found[:, :4].clip(0, np.tile(image.shape[1::-1], 2))
        return found[(found[:, 5] >= self.threshold) & (found[:, 2:4] > found[:, :2]).all(axis=1)]

    def _build_network(self) -> nn.Module:
        return (retinanets if self.preset.name == "paper" else RegionFinder)(self.preset.network, len(self.classes))

    @classmethod
    def _prepare(cls, examples: Any, unnamed: str) -> list[Example]:
        prepared = prepare_examples(examples, cls.default_class, unnamed, whole_sheets=True)
        return [example.reduced_to(polygon_parts, "boxes") for example in prepared]

    def _course(self, examples: Sequence[Example], seed: int, fine_tuning: bool) -> Course:
        preset, rng = self.preset, np.random.default_rng(seed)
        self.dpi = None  # pictures come at any scale
        pictures = read_pictures(examples, self.classes, rng)
        spared = round(_HELD_OUT * len(pictures)) * (len(pictures) >= _FEWEST_TO_HOLD_OUT)
        held_out, taught = pictures[:spared], pictures[spared:]
        if preset.name == "paper":

            def whole(chosen: Sequence) -> BoxBatch:
                return BoxBatch([one.image for one in chosen], [one.boxes[one.boxes[:, 4] >= 0] for one in chosen])

            batches = (
                whole([taught[at] for at in rng.integers(len(taught), size=preset.batch)]) for _ in itertools.count()
            )
            return Course(BoxObjective(self.network), batches, [whole(held_out[:50])] * bool(spared))
        sampler, spare = (PictureSampler(some, preset.window, preset.augmentation, rng) for some in (taught, held_out))
        batches = (sampler.batch(preset.batch) for _ in itertools.count())
        return Course(RegionObjective(self.network), batches, [spare.batch(_HELD_OUT_WINDOWS)] if spared else [])


train = RegionModel.train
