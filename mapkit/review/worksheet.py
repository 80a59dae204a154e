"""One sheet's rows of a label file, in pixels, with undo and redo."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.errors import ConflictError, CoordinateError
from mapkit.features import coverage
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.measures import MEASURES
from mapkit.review.geopackage import GEOMETRY, from_blobs, plain, to_blobs
from mapkit.review.label_file import Change, LabelFile, Values
from mapkit.sheets.frame import Frame

FEATURES = "features"


class Worksheet:
    """What one widget has seen of a label file. ``worksheet[layer]`` has its rows by key, with geometry in pixels.

    `adding`, `changing` and `removing` describe changes to those rows, and `commit` makes them.
    """

    def __init__(self, file: LabelFile, frame: Frame) -> None:
        if (file.crs is None) != (frame.crs is None):
            with_crs, without = (frame.name, file.path) if frame.crs else (file.path, frame.name)
            raise CoordinateError(f"{with_crs} has a CRS and {without} has none. Save these labels in another file.")
        self.file, self.frame = file, frame
        self._done, self._undone = file.history(frame.scan)
        self.reload()

    def __getitem__(self, layer: str) -> gpd.GeoDataFrame:
        return self._rows[layer]

    def reload(self) -> None:
        """Read everything again."""
        self._stamp = self.file.stamp()
        self._rows = {layer: self._read(layer) for layer in self.file.layers}

    def saved(self, layer: str) -> gpd.GeoDataFrame:
        """Read the sheet's rows from the file, as ordinary features in the sheet's coordinates."""
        rows = self.file.read(layer)
        rows = rows[rows["sheet"].fillna(self.frame.scan) == self.frame.scan]
        rows = rows[shapely.intersects(self.frame.outline, project_to_pixels(rows.geometry, self.frame, layer))]
        rows = (rows.to_crs(self.frame.crs) if rows.crs else rows).reset_index(drop=True)
        if searched := self.recall(coverage.KEY):
            rows.attrs[coverage.KEY] = searched
        return rows

    def attributes(self, layer: str, fid: int) -> Values:
        """Give a row's values, without its geometry."""
        return self[layer].loc[fid].drop([GEOMETRY, "geometry"]).to_dict()

    def adding(self, layer: str, shape: shapely.Geometry, values: Values) -> Change:
        """Describe a new row, with an id of its own."""
        own = {"id": uuid.uuid4().hex[:20], "sheet": self.frame.scan}
        return Change(layer, None, None, values | own | self._placed(layer, shape))

    def adding_all(self, layer: str, rows: gpd.GeoDataFrame) -> list[Change]:
        """Describe many new rows, whose geometry is in pixels."""
        table = rows.drop(columns=rows.geometry.name)
        columns = [[plain(value) for value in values.tolist()] for _, values in table.items()]
        blobs = to_blobs(self._in_file(rows.geometry.to_numpy()).to_numpy(), self.file.srs_ids[layer])
        names = [*map(str, table.columns), GEOMETRY]
        return [
            Change(layer, None, None, dict(zip(names, row, strict=True))) for row in zip(*columns, blobs, strict=True)
        ]

    def changing(
        self, layer: str, fids: Sequence[int], values: Values, shape: shapely.Geometry | None = None
    ) -> list[Change]:
        """Describe new values, and perhaps a new shape, for some rows."""
        after = values if shape is None else values | self._placed(layer, shape)
        seen = self[layer].loc[fids]
        columns = [seen[name].tolist() if name in seen else [None] * len(seen) for name in after]
        befores = (dict(zip(after, row, strict=True)) for row in zip(*columns, strict=True))
        return [Change(layer, int(fid), old, after) for fid, old in zip(fids, befores, strict=True) if old != after]

    def removing(self, layer: str, fids: Sequence[int]) -> list[Change]:
        """Describe the deletion of some rows."""
        rows = self[layer].loc[fids].drop(columns="geometry").to_dict("index")
        return [Change(layer, int(fid), values, None) for fid, values in rows.items()]

    def commit(self, action: str | None, changes: Sequence[Change]) -> list[Change]:
        """Save one action, which `undo` can take back if it has a name. Returns its changes, with their keys."""
        if not changes:
            return []
        number, made = self._written(lambda: self.file.commit(self.frame.scan, action, changes))
        if number is not None:
            self._done.append(number)
            self._undone.clear()
        return made

    def undo(self) -> tuple[str, list[Change]] | None:
        """Take back the last action, if there is one. Returns its name and what has changed."""
        return self._replay(self._done, self._undone, undo=True)

    def redo(self) -> tuple[str, list[Change]] | None:
        """Make the last undone action again."""
        return self._replay(self._undone, self._done, undo=False)

    def remember(self, key: str, value: Any) -> None:
        """Save a widget's place on this sheet."""
        alone = self.file.stamp() == self._stamp
        self.file.remember(f"{key} {self.frame.scan}", value)
        if alone:
            self._stamp = self.file.stamp()

    def recall(self, key: str, default: Any = None) -> Any:
        """Read what `remember` saved."""
        return self.file.recall(f"{key} {self.frame.scan}", default)

    def _replay(self, source: list[int], target: list[int], undo: bool) -> tuple[str, list[Change]] | None:
        if not source:
            return None
        try:
            replayed = self._written(lambda: self.file.replay(source[-1], undo))
        except ConflictError:
            source.pop()  # it can never be replayed, and would block the actions behind it
            raise
        target.append(source.pop())
        return replayed

    def _written(self, write: Callable[[], tuple[Any, list[Change]]]) -> tuple[Any, list[Change]]:
        """Write, then catch up: with the rows that were changed or, if anyone else has written, with all."""
        alone = self.file.stamp() == self._stamp
        try:
            result, made = write()
        except ConflictError:
            self.reload()
            raise
        if not alone:
            self.reload()
            return result, made
        for layer in {change.layer for change in made}:
            fids = [change.fid for change in made if change.layer == layer and change.fid is not None]
            fresh = self._read(layer, fids)
            kept = self[layer].drop(index=fids, errors="ignore")
            for name in fresh.columns.difference(kept.columns):
                kept[name] = None
            self._rows[layer] = pd.concat([kept[fresh.columns], fresh]).sort_index()
        self._stamp = self.file.stamp()
        return result, made

    def _read(self, layer: str, fids: Sequence[int] | None = None) -> gpd.GeoDataFrame:
        rows = self.file.rows(layer, self.frame.scan, fids)
        shapes = project_to_pixels(gpd.GeoSeries(from_blobs(rows[GEOMETRY]), crs=self.file.crs), self.frame, layer)
        # Other panels and slices of the scan may share the file.
        return gpd.GeoDataFrame(rows, geometry=shapes)[shapely.intersects(self.frame.outline, shapes)]

    def _in_file(self, shapes: np.ndarray) -> gpd.GeoSeries:
        placed = gpd.GeoSeries(self.frame.to_world(shapes), crs=self.frame.crs)
        return placed.to_crs(self.file.crs) if self.file.crs else placed

    def _placed(self, layer: str, shape: shapely.Geometry) -> Values:
        """The values that go with a shape: its encoding, and its measures where the layer has them."""
        placed = self._in_file(np.array([shape], object))
        values: Values = {GEOMETRY: to_blobs(placed.to_numpy(), self.file.srs_ids[layer])[0]}
        for dimension, (name, measure) in enumerate(MEASURES.items(), 1):
            if name in self[layer] and placed.crs:
                values[name] = float(measure(placed)[0]) if shapely.get_dimensions(shape) == dimension else None
        return values
