"""A polygon layer of the world, or of part of it, seen in varied projections."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import shapely

from mapkit.errors import CoordinateError, FeatureError
from mapkit.features.selection import check_features, polygon_parts, require

Names = str | Sequence[str] | Mapping[str, str | Sequence[str]]

_ISLET = 0.005  # of a region's largest part
_OUTLYING = 0.3  # of its length; a part farther off is an overseas territory
_SIMPLIFIED = 1500  # outlines keep details of a region's length over this
_AZIMUTHAL, _WORLDWIDE = ("laea", "aeqd", "stere"), ("eqc", "merc", "mill", "robin", "moll", "wintri")


@dataclass(frozen=True)
class Atlas:
    """Rings in degrees, each with its polygon's `row`, and for each wanted region the rings that its box holds."""

    rings: list[np.ndarray]
    bounds: np.ndarray
    row: np.ndarray
    is_hole: np.ndarray
    names: np.ndarray
    regions: dict[str, np.ndarray]

    @classmethod
    def of(cls, polygons: gpd.GeoDataFrame, names: Names, column: str | None) -> "Atlas":
        """Find the wanted regions in a layer."""
        role = check_features(polygons, "polygon layer")
        require(polygons, role, "polygons")
        if polygons.crs is None:
            raise CoordinateError(f"{role} has no CRS, so it cannot be projected. Give crs= to read_features.")
        listed = [names] if isinstance(names, str) else names
        wanted = listed if isinstance(listed, Mapping) else {name: name for name in listed}
        wanted = {label: [members] if isinstance(members, str) else list(members) for label, members in wanted.items()}
        if not wanted or not all(wanted.values()):
            raise FeatureError(
                "No region is named. Give a list of names, or a dict of labels and their polygons' names."
            )
        texts = _name_column(polygons, column, [name for members in wanted.values() for name in members], role)

        parts, row = polygon_parts(polygons.geometry.to_crs("EPSG:4326"))
        cores = {
            str(label): _core(
                parts, np.flatnonzero(texts.str.casefold().isin([name.casefold() for name in members]).to_numpy()[row])
            )
            for label, members in wanted.items()
        }
        shortest = min(np.ptp(shapely.total_bounds(parts[core]).reshape(2, 2), axis=0).max() for core in cores.values())
        rings, part = shapely.get_rings(
            shapely.segmentize(shapely.simplify(parts, shortest / _SIMPLIFIED * 5), 2), return_index=True
        )
        regions = {label: np.flatnonzero(np.isin(part, core)) for label, core in cores.items()}
        points = [shapely.get_coordinates(ring) for ring in rings]
        return cls(
            points, shapely.bounds(rings), row[part], np.diff(part, prepend=-1) == 0, texts.to_numpy(object), regions
        )

    def extent(self, rings: np.ndarray) -> tuple[np.ndarray, float]:
        """Give the middle of some rings, and their length in degrees of latitude."""
        points = np.vstack([self.rings[ring] for ring in rings])
        points[:, 0] = (points[:, 0] - points[0, 0] + 180) % 360 - 180 + points[0, 0]
        middle = (points.min(axis=0) + points.max(axis=0)) / 2
        return middle, float((np.ptp(points, axis=0) * (np.cos(np.radians(middle[1])), 1)).max())


class Viewpoint:
    """A random projection that shows `span` degrees of latitude about a `middle`, in a square of `size` pixels."""

    def __init__(self, rng: np.random.Generator, middle: np.ndarray, span: float, size: int) -> None:
        self.middle, self.size = middle.clip((-np.inf, -80), (np.inf, 80)), size
        # A map of a continent is not centered on each of its regions, and so shows them turned and sheared.
        self._meridian = self.middle[0] + np.clip(rng.normal(0, 20), -45, 45)
        parallel = float(np.clip(self.middle[1] + rng.normal(0, 15), -75, 75))
        kind = str(rng.choice(_AZIMUTHAL if rng.random() < 0.55 else _WORLDWIDE))
        self._project = pyproj.Proj(f"+proj={kind} +R=57.29578" + f" +lat_0={parallel}" * (kind in _AZIMUTHAL))
        lon, lat = self.middle[0] - self._meridian, self.middle[1]
        x, y = self._project(lon + np.array([0, 0.01 / np.cos(np.radians(lat)), 0]), lat + np.array([0, 0, 0.01]))
        self._origin = np.array([x[0], y[0]])
        self._scale = size / span * 0.01 / np.hypot(x[1:] - x[0], y[1:] - y[0]).max()
        self._reach = np.array([min(1.3 * span / np.cos(np.radians(min(abs(lat) + span / 2, 85))), 125), 1.3 * span])

    def outlines(self, atlas: Atlas) -> dict[int, np.ndarray]:
        """Give the rings that may be in view, by number, in pixels."""
        middles, half = (atlas.bounds[:, :2] + atlas.bounds[:, 2:]) / 2, (atlas.bounds[:, 2:] - atlas.bounds[:, :2]) / 2
        turns = 360 * np.round((middles[:, 0] - self.middle[0]) / 360)
        near = (np.abs(middles - np.outer(turns, (1, 0)) - self.middle) < half + self._reach).all(axis=1)
        near = np.flatnonzero(near & (half.max(axis=1) * self._scale > 0.2))
        if not len(near):
            return {}
        counts = [len(atlas.rings[ring]) for ring in near]
        points = np.vstack([atlas.rings[ring] for ring in near]) - np.outer(turns[near].repeat(counts), (1, 0))
        lon, lat = points.clip(self.middle - self._reach, self.middle + self._reach).T
        projected = np.column_stack(self._project(lon - self._meridian, lat.clip(-85, 85)))
        pixels = np.nan_to_num((projected - self._origin) * self._scale * (1, -1) + self.size / 2).clip(-3e4, 3e4)
        return dict(zip(near.tolist(), np.split(pixels, np.cumsum(counts)[:-1]), strict=True))


def _name_column(polygons: gpd.GeoDataFrame, column: str | None, names: list[str], role: str) -> pd.Series:
    """Find the column that holds all the names. Of several, take the one in which they fit the fewest rows."""
    table = polygons.drop(columns=polygons.geometry.name)
    if column is not None and column not in table:
        raise FeatureError(f"{role} has no column {column!r}. It has {', '.join(map(str, table.columns[:20]))}.")
    columns = [table[name].astype("string").fillna("").str.strip() for name in ([column] if column else table)]
    wanted = {name.casefold() for name in names}
    best = max(
        columns,
        key=lambda texts: (len(wanted & set(texts.str.casefold())), -texts.str.casefold().isin(wanted).sum()),
        default=pd.Series(dtype="string"),
    )
    for name in names:
        if name.casefold() not in set(best.str.casefold()):
            alike = difflib.get_close_matches(name, {text for texts in columns for text in texts}, 3)
            raise FeatureError(
                f"{role} has no polygon named {name!r}." + f" Did you mean {' or '.join(alike)}?" * bool(alike)
            )
    return best


def _core(parts: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Leave out of a region's box its islets and its far territories, as a person who draws one does."""
    areas = shapely.area(parts[own])
    own, core = own[areas > _ISLET * areas.max()], own[[areas.argmax()]]
    while True:
        whole = shapely.multipolygons(parts[core]).convex_hull
        reached = own[
            shapely.dwithin(whole, parts[own], _OUTLYING * np.ptp(np.reshape(whole.bounds, (2, 2)), axis=0).max())
        ]
        if len(reached) == len(core):
            return core
        core = reached
