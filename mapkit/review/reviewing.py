"""A review of one sheet's features: the decisions and corrections that the inspector offers."""

import hashlib
from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely import LineString

from mapkit.errors import FeatureError
from mapkit.features.coordinates import to_pixels
from mapkit.features.coverage import KEY as COVERAGE
from mapkit.features.results import RESULT_COLUMNS, identify, rename_clashes
from mapkit.features.selection import check_features, class_names, is_accepted, is_rejected, polygon_parts
from mapkit.files import PathLike
from mapkit.review import edits
from mapkit.review.carrying import SAME_INK, apart_from, unjudged
from mapkit.review.drawing import adding_attached, attached
from mapkit.review.geopackage import GEOMETRY, KEY
from mapkit.review.label_file import Change, LabelFile, Values
from mapkit.review.queue import doubts
from mapkit.review.worksheet import FEATURES, Worksheet
from mapkit.sheets.frame import Frame

ACCEPTED, REJECTED = "accepted", "rejected"
_COLUMNS = {"id": "string", "label": "string", "confidence": "float", "sheet": "string", "model": "string"}


class Review:
    """Features under review, saved action by action. Shapes are in pixels, and rows are named by their keys.

    A correction accepts its feature. What it shows to be wrong, such as the old class or the
    stretch that was moved, is kept as a rejected row: training learns from that, and the next
    extraction does not bring it back.
    """

    def __init__(self, frame: Frame, features: gpd.GeoDataFrame | None, path: PathLike) -> None:
        incoming = None if features is None else _as_results(features, frame)
        self.worksheet = Worksheet(LabelFile(path, {FEATURES: _COLUMNS | {"review": "string"}}, frame.crs), frame)
        self.is_new = incoming is not None and self._load(incoming)
        if features is not None and COVERAGE in features.attrs:
            self.worksheet.remember(COVERAGE, features.attrs[COVERAGE])
        self.doubts = doubts(self.rows, frame.outline)
        self.skipped: list[int] = self.worksheet.recall("skipped", [])

    @property
    def rows(self) -> gpd.GeoDataFrame:
        """Every feature, by key."""
        return self.worksheet[FEATURES]

    @property
    def undecided(self) -> np.ndarray:
        """Mark the rows that are neither accepted nor rejected."""
        return ~is_accepted(self.rows) & ~is_rejected(self.rows)

    def queue(self) -> pd.Index:
        """List the undecided rows: pieces just split off, then the rest by doubt, then those that were skipped."""
        waiting = self.rows.index[self.undecided]
        rank = self.doubts.index.get_indexer(waiting)
        skipped = pd.Index(self.skipped, dtype="int64").get_indexer(waiting)
        return waiting[np.lexsort((rank, skipped))]

    def below(self, confidence: float) -> pd.Index:
        """List the undecided rows whose confidence is lower."""
        return self.rows.index[self.undecided & (pd.to_numeric(self.rows["confidence"]) < confidence)]

    def skip(self, fid: int) -> None:
        """Send a row to the back of the queue."""
        skipped = [other for other in self.skipped if other != fid] + [int(fid)]
        self.worksheet.remember("skipped", skipped)
        self.skipped = skipped

    def decide(self, fids: Sequence[int], review: str) -> None:
        """Accept or reject some rows."""
        self.worksheet.commit(review.removesuffix("ed"), self.worksheet.changing(FEATURES, fids, self._verdict(review)))

    def draw(self, shape: shapely.Geometry, label: str | None, reach: float) -> int:
        """Add a missing feature. A line's ends snap to lines of its class within `reach`."""
        values = {"label": label, "confidence": 1.0} | self._verdict(ACCEPTED)
        return self._commit("draw", adding_attached(self.worksheet, shape, values, reach))

    def reshape(self, fid: int, stroke: shapely.Geometry, reach: float) -> int:
        """Put a stroke in the place of part of a feature. A point or a polygon replaces it whole."""
        old = self.rows.geometry[fid]
        meeting: list[Change] = []
        if not isinstance(stroke, LineString):
            new = stroke
        elif old.area:
            new = edits.reshape_polygon(old, stroke, reach)
        else:
            reshaped = edits.reshape_line(self._line(fid), stroke, reach)
            new, meeting = attached(self.worksheet, reshaped, self.rows["label"][fid], reach, but=fid)
        wrong = [self._wrong(fid, part) for part in _abandoned(old, new)] if self._is_machine_made(fid) else []
        return self._commit("reshape", [*self._correcting(fid, new), *meeting, *wrong], fid)

    def reverse(self, fid: int) -> int:
        """Turn a line around, so that a fault's teeth or a stream's flow lie the right way."""
        return self._commit("reverse", self._correcting(fid, self._line(fid).reverse()), fid)

    def split(self, fid: int, cut: shapely.Geometry) -> int:
        """Cut a line at a point, or a polygon along a line. The pieces are then judged one by one."""
        old = self.rows.geometry[fid]
        pieces = edits.split_polygon(old, cut) if old.area else edits.split_line(self._line(fid), cut)
        added = [self.worksheet.adding(FEATURES, piece, self.worksheet.attributes(FEATURES, fid)) for piece in pieces]
        return self._commit("split", [*added, *self.worksheet.removing(FEATURES, [fid])])

    def join(self, fid: int, other: int, reach: float) -> int:
        """Join two features of one class. Where they become one, it has the first one's attributes."""
        (first, second), labels = self.rows.geometry[[fid, other]], self.rows["label"][[fid, other]]
        if labels.iloc[0] != labels.iloc[1] or bool(first.area) != bool(second.area):
            raise FeatureError("Only features of one class and kind can be joined. Change the label of one first.")
        if first.area:
            joined = [edits.join_polygons(first, second)]
        else:
            joined = edits.join_lines(self._line(fid), self._line(other), reach)
        rest = self._correcting(other, joined[1]) if joined[1:] else self.worksheet.removing(FEATURES, [other])
        return self._commit("join", [*self._correcting(fid, joined[0]), *rest], fid)

    def set_attributes(self, fid: int, values: Values) -> int:
        """Change some of a feature's attributes."""
        relabeled = values.get("label", self.rows["label"][fid]) != self.rows["label"][fid]
        wrong = [self._wrong(fid, self.rows.geometry[fid])] if relabeled and self._is_machine_made(fid) else []
        changes = self.worksheet.changing(FEATURES, [fid], self._verdict(ACCEPTED) | values)
        return self._commit("edit", [*changes, *wrong], fid)

    def _load(self, incoming: gpd.GeoDataFrame) -> bool:
        """Put a new extraction in the place of the last one's undecided rows of the same classes, if it is new."""
        digest = hashlib.sha256("".join(sorted(incoming["id"])).encode()).hexdigest()
        if self.worksheet.recall("loaded") == digest and len(self.rows):
            return False
        outdated = self.rows.index[self.undecided & self.rows["label"].isin(incoming["label"].unique())]
        decided = self.rows[~self.undecided]
        fresh = unjudged(incoming[~incoming["id"].isin(decided["id"])], decided, self.worksheet.frame)
        changes = [*self.worksheet.removing(FEATURES, outdated), *self.worksheet.adding_all(FEATURES, fresh)]
        self.worksheet.commit("load new results" if len(outdated) else None, changes)
        self.worksheet.remember("loaded", digest)
        return True

    def _commit(self, action: str, changes: list[Change], fid: Any = None) -> int:
        made = self.worksheet.commit(action, changes)
        return made[0].fid if fid is None else fid  # type: ignore[return-value]

    def _verdict(self, review: str) -> Values:
        # To accept a stretch that ALG took for absent is to say that it is printed.
        return {"review": review} | ({"on_map": True} if review == ACCEPTED and "on_map" in self.rows else {})

    def _correcting(self, fid: int, shape: shapely.Geometry) -> list[Change]:
        return self.worksheet.changing(FEATURES, [fid], self._verdict(ACCEPTED), shape)

    def _wrong(self, fid: int, shape: shapely.Geometry) -> Change:
        return self.worksheet.adding(FEATURES, shape, self.worksheet.attributes(FEATURES, fid) | {"review": REJECTED})

    def _is_machine_made(self, fid: int) -> bool:
        """Tell whether a row is still as a model gave it. A reviewer's own slip teaches nothing."""
        return self.rows["model"][fid] is not None and self.rows["review"][fid] != ACCEPTED

    def _line(self, fid: int) -> LineString:
        line = self.rows.geometry[fid]
        if not isinstance(line, LineString):
            raise FeatureError(f"That works on lines, and this is a {line.geom_type}.")
        return line


def _abandoned(old: shapely.Geometry, new: shapely.Geometry) -> list[shapely.Geometry]:
    """The parts of a shape that its correction has clearly left."""
    if old.area:
        return list(polygon_parts([old.difference(new.buffer(SAME_INK))])[0])
    return apart_from(old, np.array([new])) if old.length else []


def _as_results(features: gpd.GeoDataFrame, frame: Frame) -> gpd.GeoDataFrame:
    """Bring any layer's part on the sheet into pixels, with the result columns and one line to a row."""
    name = check_features(features, "layer to inspect")
    table = pd.DataFrame(features.drop(columns=features.geometry.name)).rename(columns=str)
    if table.columns.str.lower().duplicated().any():
        raise FeatureError(f"{name} has columns that differ only in letter case. Rename one of them.")
    own = table["sheet"].eq(frame.scan).fillna(False).to_numpy(bool) if {"id", "sheet"} <= set(table) else np.zeros(1)
    passed_on = RESULT_COLUMNS if own.any() else ("label", "confidence")
    clashing = {*RESULT_COLUMNS, "review", KEY, GEOMETRY, "geometry"} - {*passed_on, "review"}.intersection(table)
    rows = gpd.GeoDataFrame(rename_clashes(table, clashing), geometry=to_pixels(features.geometry, frame, name))
    rows = rows[shapely.intersects(frame.outline, rows.geometry.to_numpy()) & (own if own.any() else True)]
    if (several := rows.geom_type == "MultiLineString").any():
        rows = pd.concat([rows[~several], rows[several].explode()])
    rows = rows.reset_index(drop=True).assign(sheet=frame.scan, label=lambda rows: rows.get("label"))
    if "id" not in rows or not rows["id"].is_unique or rows["id"].hasnans:
        rows["id"] = identify(rows.geometry, frame.scan + class_names(rows, ""))
    return rows
