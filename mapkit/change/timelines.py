"""Follow lines or polygons through many editions."""

from collections.abc import Mapping
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from mapkit.change.editions import Edition, check_tolerance, prepare, reshaped
from mapkit.change.polygons import lie_on, match_polygons
from mapkit.change.stretches import ABSENT, PRESENT, UNKNOWN, Steps
from mapkit.errors import ArgumentError
from mapkit.features.results import rename_clashes

DATES = ("last_absent", "first_seen", "last_seen", "first_gone")
STATES = {ABSENT: "absent", PRESENT: "present", UNKNOWN: "unmapped"}


def timeline(
    editions: Mapping[int, gpd.GeoDataFrame | None],
    tolerance: float | None = None,
    areas: Mapping[int, Any] | None = None,
) -> gpd.GeoDataFrame:
    """List each stretch of line, or each polygon, once, as the latest edition that has it draws it.

    `editions` are features by year; one that is None, because its sheet is missing or failed,
    covers no ground. `tolerance` and the `areas`, by year, are as for `compare`.

    Returns
    -------
    The features with the years `last_absent`, `first_seen`, `last_seen` and `first_gone`, each null
    if no edition tells; and for each year a column such as `in_1950`: ``present``, ``absent`` or ``unmapped``.
    """
    if (
        not isinstance(editions, Mapping)
        or len(editions) < 2
        or not all(isinstance(year, int | np.integer) for year in editions)
    ):
        raise ArgumentError("editions must be a dict of two or more layers by year, like {1942: old, 1965: new}.")
    years = np.array(sorted(editions))
    known = [year for year in years if editions[year] is not None]
    if not known:
        raise ArgumentError("Every edition is None. Give features for at least one year.")
    prepared, crs, are_lines = prepare([editions[year] for year in known], [(areas or {}).get(year) for year in known])
    reach = check_tolerance(tolerance, are_lines)
    target = next((one.rows.crs for one in prepared if len(one.rows)), crs)
    steps = [Steps.of(edition, reach) for edition in prepared] if are_lines else []
    columns, tables = [f"in_{year}" for year in years], []
    for number, own in enumerate(prepared):
        if are_lines:
            states = np.column_stack([steps[number].seen_in(other)[0] for other in steps])
            shapes, first = steps[number].joined(steps[number].runs(*states.T))
            rows, states = steps[number].row[first], states[first]
        else:
            states = np.column_stack([_seen_in(own, other, reach) for other in prepared])
            rows, shapes = np.arange(len(own.shapes)), own.shapes
        latest = ~(states[:, number + 1 :] == PRESENT).any(axis=1)
        by_year = np.full((latest.sum(), len(years)), UNKNOWN)
        by_year[:, np.isin(years, known)] = states[latest]
        table = reshaped(rename_clashes(own.rows, [*DATES, *columns]), rows[latest], shapes[latest], crs, target)
        named = {
            column: pd.array([STATES[state] for state in own], "string")
            for column, own in zip(columns, by_year.T, strict=True)
        }
        tables.append(table.assign(**_dates(by_year, years), **named))
    history = pd.concat(tables, ignore_index=True)
    history.attrs = {}
    return history[[*history.columns.drop("geometry"), "geometry"]]


def _seen_in(own: Edition, other: Edition, tolerance: float) -> np.ndarray:
    matched = np.ones(len(own.shapes), bool) if own is other else match_polygons(own, other, tolerance)[0] >= 0
    return np.where(matched, PRESENT, np.where(lie_on(own.shapes, other.ground), ABSENT, UNKNOWN))


def _dates(states: np.ndarray, years: np.ndarray) -> dict[str, Any]:
    seen, absent = (pd.DataFrame(np.where(states == state, years, np.nan)) for state in (PRESENT, ABSENT))
    first, last = seen.min(axis=1), seen.max(axis=1)
    dates = (
        absent.where(absent.lt(first, axis=0)).max(axis=1),
        first,
        last,
        absent.where(absent.gt(last, axis=0)).min(axis=1),
    )
    return {name: values.astype("Int64").array for name, values in zip(DATES, dates, strict=True)}
