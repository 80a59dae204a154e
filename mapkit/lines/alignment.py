"""Automatic label generation (ALG): move modern vectors onto the lines of an old sheet."""

import logging
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from affine import Affine
from scipy.special import expit

from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.coordinates import to_pixels
from mapkit.features.datums import datum_error
from mapkit.features.network import Network
from mapkit.features.results import RESULT_COLUMNS, make_results, rename_clashes
from mapkit.features.selection import (
    DEFAULT_LINE_CLASS,
    MAX_CLASSES,
    check_features,
    class_names,
    clipped,
    is_rejected,
    line_parts,
    require,
)
from mapkit.lines import level_set, profile_alg
from mapkit.lines.level_set import LevelSet
from mapkit.lines.placement import POINT_SPACING, Placement
from mapkit.lines.shift import find_shift
from mapkit.lines.stretches import supported_edges
from mapkit.sheets.face import face_in_pixels
from mapkit.sheets.frame import Frame, transformed

_log = logging.getLogger(__name__)
_SEARCH_RANGE = (2, 64)
_SHIFT_REACH = 5  # times `search`
_MIN_SHIFT_REACH = 80
_ENDING, _ENDING_AT_JUNCTION = 11, 6  # in points of full evidence
_TOUCHING = 0.5  # pixels; a line that ends this near another is joined to it


def align(
    sheet: xr.DataArray, guide: gpd.GeoDataFrame, preset: str | LevelSet = "fast", search: float = 16
) -> gpd.GeoDataFrame:
    """Move a guide's lines onto the printed ones, to make labels.

    Parameters
    ----------
    guide
        Lines of the same features, some pixels off the print and perhaps out of date. With a
        `label` column, each class may look different.
    preset
        ``"fast"`` learns the line's cross-section. ``"paper"``, or a `LevelSet` with other
        settings, is the published level-set method, for dark lines on light ground.
    search
        How many pixels a line may move. ``"fast"`` first shifts the whole guide, by up to five
        times as much and at least 80. A change of datum widens it by its stated error.

    Returns
    -------
    The guide's lines on the sheet, with their attributes, directions and junctions, the result
    columns, `width` in pixels, and `on_map`, which is False for stretches that the sheet lacks.
    ``attrs["shift"]`` is the (x, y) shift of the whole guide, in pixels.
    """
    settings, radius, frame = _level_set_of(preset), _checked_search(search), Frame.of(sheet)
    source = _Guide.read(guide, frame)
    radius = min(radius + round(datum_error(guide.crs, frame)), _SEARCH_RANGE[1])
    reach = max(_SHIFT_REACH * radius, _MIN_SHIFT_REACH)
    if settings is None:
        network, rows = source.network(frame, margin=reach)
        shift = find_shift(sheet, network, source.class_numbers[rows], radius, reach)
        _log.info("The guide was shifted by (%+.0f, %+.0f) pixels as a whole to meet %s.", *shift, frame.name)
        network, rows = source.network(frame, margin=radius, shift=shift)
        placed = profile_alg.place(sheet, network, source.class_numbers[rows], radius)
    else:
        shift = np.zeros(2)
        network, rows = source.network(frame, margin=radius)
        placed = level_set.place(sheet, network, settings, radius)

    stretches = _stretches(network, placed, face_in_pixels(sheet), frame.outline)
    row = rows[stretches["source"]]
    method = "alg-fast" if settings is None else "alg-paper"
    labels = make_results(
        stretches["line"].to_numpy(), source.classes[row], stretches["confidence"], frame, method, "length_m"
    )
    labels = labels.join(stretches[["width", "on_map"]]).join(source.attributes.iloc[row].reset_index(drop=True))
    labels = labels[[*labels.columns.drop("geometry"), "geometry"]]
    labels.attrs = {"shift": tuple(shift.tolist()), "search": radius}
    return labels


def align_mask(
    sheet: xr.DataArray, guide: gpd.GeoDataFrame, preset: str | LevelSet = "paper", search: float = 16
) -> xr.DataArray:
    """Return the pixels that the published ALG labels, as a lazy boolean (y, x) array on the sheet's grid."""
    settings, radius, frame = _level_set_of(preset), _checked_search(search), Frame.of(sheet)
    if settings is None:
        raise ArgumentError("Only preset='paper' labels pixels. For 'fast', buffer align's lines by half their width.")
    network, _ = _Guide.read(guide, frame).network(frame, margin=radius)
    return sheet.isel(band=0, drop=True).copy(data=level_set.mask(sheet, network, settings, radius))


@dataclass(frozen=True)
class _Guide:
    """A guide's rows: their shapes in pixels, their classes, and the columns to pass on."""

    shapes: np.ndarray
    classes: np.ndarray
    attributes: pd.DataFrame

    @classmethod
    def read(cls, guide: gpd.GeoDataFrame, frame: Frame) -> "_Guide":
        name = check_features(guide, "guide")
        guide = guide[~is_rejected(guide)]
        require(guide, name, "lines")
        lines = guide[np.isin(np.arange(len(guide)), line_parts(guide.geometry)[1])]
        attributes = pd.DataFrame(lines.drop(columns=[lines.geometry.name, "label"], errors="ignore"))
        attributes = rename_clashes(
            attributes, [*RESULT_COLUMNS, "fid", *["year"] * bool(frame.year), "width", "on_map", "geometry"]
        )
        shapes = to_pixels(lines.geometry, frame, name)
        if not shapely.length(shapely.clip_by_rect(shapes, *frame.box.bounds)).sum() >= 1:
            raise FeatureError(f"{name} has less than a pixel of line on {frame.name}. Check its CRS and extent.")
        return cls(shapes, class_names(lines, DEFAULT_LINE_CLASS), attributes)

    @property
    def class_numbers(self) -> np.ndarray:
        """Number the classes that are each given their own look. With very many, `label` holds names, not classes."""
        numbers, names = pd.factorize(self.classes)
        return numbers * (len(names) <= MAX_CLASSES)

    def network(self, frame: Frame, margin: float, shift: np.ndarray | None = None) -> tuple[Network, np.ndarray]:
        """Sample the lines on and near the sheet evenly. Also returns the row of each source line."""
        shapes = self.shapes if shift is None else transformed(self.shapes, Affine.translation(*shift))
        parts, row = line_parts(shapes)
        lines, part = line_parts(shapely.clip_by_rect(parts, *frame.box.buffer(margin).bounds))
        return Network.from_lines(lines, _TOUCHING).resampled(POINT_SPACING), row[part]


def _level_set_of(preset: str | LevelSet) -> LevelSet | None:
    if isinstance(preset, LevelSet):
        return preset
    if preset not in ("fast", "paper"):
        raise ArgumentError(f"preset must be 'fast', 'paper' or a LevelSet, not {preset!r}.")
    return LevelSet() if preset == "paper" else None


def _checked_search(search: float) -> int:
    low, high = _SEARCH_RANGE
    if not low <= search <= high:
        raise ArgumentError(f"search must be from {low} to {high} pixels, not {search}.")
    return round(search)


def _stretches(network: Network, placed: Placement, face: shapely.Polygon, sheet: shapely.Polygon) -> pd.DataFrame:
    """Cut each source line where `on_map` changes, and at the sheet's edge."""
    edges, in_face = network.edges, shapely.contains_xy(face, *placed.points.T)
    printed = supported_edges(network, placed.evidence * in_face, _ENDING, _ENDING_AT_JUNCTION)
    on_map = printed & in_face[edges].any(axis=1)
    goes_on = (edges[1:, 0] == edges[:-1, 1]) & (np.diff(network.source) == 0) & (on_map[1:] == on_map[:-1])
    first = np.flatnonzero(np.r_[True, ~goes_on])
    run = np.cumsum(np.r_[0, ~goes_on])
    nodes = np.insert(edges[:, 1], first, edges[first, 0])
    lines = shapely.linestrings(placed.points[nodes], indices=np.insert(run, first, run[first]))
    lines, kept = line_parts(clipped(lines, sheet))

    def mean(of_points: np.ndarray) -> np.ndarray:
        return (np.bincount(run, of_points[edges].mean(axis=1)) / np.bincount(run))[kept]

    return pd.DataFrame(
        {
            "line": lines,
            "source": network.source[first[kept]],
            "confidence": expit(3 * mean(np.where(in_face, placed.evidence, -1))),
            "width": mean(placed.width).round(1),
            "on_map": on_map[first[kept]],
        }
    )
