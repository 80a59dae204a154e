"""Compare two editions."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from mapkit.change.editions import ADDED, KEPT, REMOVED, UNMAPPED, Edition, check_tolerance, prepare, reshaped
from mapkit.change.polygons import lie_on, match_polygons
from mapkit.change.stretches import ABSENT, PRESENT, UNKNOWN, Steps
from mapkit.errors import FeatureError
from mapkit.features.measures import MEASURES
from mapkit.features.results import rename_clashes
from mapkit.features.selection import check_features

_COLUMNS = ("change", "edition", "old_id", "new_id")

# For each piece of one edition: its row, its shape, its state in the other edition, and its row there.
Verdicts = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def compare(
    old: gpd.GeoDataFrame,
    new: gpd.GeoDataFrame,
    tolerance: float | None = None,
    old_area: Any = None,
    new_area: Any = None,
) -> gpd.GeoDataFrame:
    """Tell which lines or polygons were ``kept``, ``removed`` or ``added``, or lie on ground that is ``unmapped``.

    Parameters
    ----------
    tolerance
        The farthest that one feature may lie in the two editions, in meters, or in coordinate units
        where there is no CRS. By default 30 for lines and 5 for polygons.
    old_area, new_area
        The ground that each edition covers: polygons, or its sheet. A model's results know theirs.
        For other layers the default is their convex hull.

    Returns
    -------
    Every old feature, and every new one that is not kept, in the old one's CRS. `change` is the
    verdict and `edition` is ``old`` or ``new``. `old_id` and `new_id` name the feature in each.
    Lines are cut where their verdict changes.
    """
    editions, crs, are_lines = prepare([old, new], [old_area, new_area])
    reach, target = check_tolerance(tolerance, are_lines), old.crs if len(old) else new.crs
    verdicts, sides = (_by_stretch if are_lines else _by_polygon)(editions[0], editions[1], reach), []
    for name, own, other, verdict in zip(("old", "new"), editions, editions[::-1], verdicts, strict=True):
        rows, shapes, state, partner = verdict
        table = reshaped(rename_clashes(own.rows, _COLUMNS), rows, shapes, crs, target)
        ids = _ids(own)[rows], np.r_[_ids(other), None][partner]
        change = np.array([REMOVED if name == "old" else ADDED, KEPT, UNMAPPED])[state]
        columns = dict(zip(_COLUMNS, (change, name, *ids[:: 1 if name == "old" else -1]), strict=True))
        sides.append(
            table.assign(**columns).astype(dict.fromkeys(_COLUMNS, "string"))[(change != KEPT) | (name == "old")]
        )
    changes = pd.concat(sides, ignore_index=True)
    changes.attrs = {}
    return changes[[*changes.columns.drop("geometry"), "geometry"]]


def summary(changes: gpd.GeoDataFrame, by: Sequence[str] | str | None = None) -> pd.DataFrame:
    """Count polygons, or add up lines' lengths, by change. `by` defaults to material and use, or the label."""
    if "change" not in getattr(changes, "columns", ()):
        raise FeatureError(
            f"{check_features(changes, 'layer of changes')} has no change column. Give what compare returns."
        )
    keys = (
        [by]
        if isinstance(by, str)
        else list(by or [name for name in ("material", "use") if name in changes] or ["label"])
    )
    groups = changes.reindex(columns=keys).astype(object).fillna("unknown")
    are_lines = len(changes) and changes.geom_type.str.contains("Line").all()
    amount = 1 if not are_lines else MEASURES["length_m"](changes.geometry) if changes.crs else changes.length
    table = (
        groups.assign(change=changes["change"], amount=amount)
        .groupby([*keys, "change"])["amount"]
        .sum()
        .unstack(fill_value=0)
    )
    return table.reindex(columns=[KEPT, REMOVED, ADDED, UNMAPPED], fill_value=0)


def _ids(edition: Edition) -> np.ndarray:
    return np.asarray(edition.rows.get("id", edition.rows.index).astype(str), object)


def _by_polygon(old: Edition, new: Edition, tolerance: float) -> list[Verdicts]:
    sides = []
    for own, other, partner in zip((old, new), (new, old), match_polygons(old, new, tolerance), strict=True):
        state = np.select([partner >= 0, lie_on(own.shapes, other.ground)], [PRESENT, ABSENT], UNKNOWN)
        sides.append((np.arange(len(partner)), own.shapes, state, partner))
    return sides


def _by_stretch(old: Edition, new: Edition, tolerance: float) -> list[Verdicts]:
    both, sides = [Steps.of(edition, tolerance) for edition in (old, new)], []
    for own, other in (both, both[::-1]):
        state, partner = own.seen_in(other)
        run = own.runs(state)
        lines, first = own.joined(run)
        partners = pd.Series(partner).where(partner >= 0).groupby(run).first().fillna(-1).to_numpy(int)
        sides.append((own.row[first], lines, state[first], np.where(state[first] == PRESENT, partners, -1)))
    return sides
