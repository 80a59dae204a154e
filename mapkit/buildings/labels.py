"""Sort a user's rows by what they teach: colors, footprints, walls or marks."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from mapkit.engine.examples import Example
from mapkit.errors import FeatureError
from mapkit.features.selection import check_features, class_names, is_rejected
from mapkit.networks.plan_reader import MARKS

BUILDING = "building"
MATERIALS = ("frame", "brick", "stone", "iron", "adobe", "special")
COLORS = ("paper", "ink", *MATERIALS)
STABLE, WALL = "stable", "wall"
_SPELLINGS = {
    "d": "dwelling",
    "dwg": "dwelling",
    "f": "flat",
    "s": "store",
    "a": "auto",
    "x": STABLE,
    "cross": STABLE,
    "words": "other",
    "background": "paper",
    "text": "ink",
    "1½": "1.5",
    "2½": "2.5",
}


def with_roles(labels: Any) -> Any:
    """Spell each row's role in its `label`: a color, a mark, ``wall``, or ``building`` or ``part`` with a material."""
    if labels is None or not check_features(labels, "label layer") or labels.empty:
        return labels
    names = np.array(
        [_SPELLINGS.get(name, name.removesuffix(".0")) for name in map(str.lower, class_names(labels, BUILDING))],
        object,
    )
    if unknown := set(names[~is_rejected(labels)]) - {BUILDING, STABLE, WALL, *COLORS, *MARKS}:
        raise FeatureError(
            f"The labels {sorted(unknown)} mean nothing to a building model. Use {BUILDING!r}; a color: "
            f"{', '.join(COLORS)}; or a mark: {', '.join(MARKS)}, {STABLE}."
        )
    is_part = labels["building_id"].notna().to_numpy() if "building_id" in labels else False
    materials = labels["material"].fillna("").astype(str).str.lower().to_numpy(object) if "material" in labels else ""
    footprints = np.where(is_part, "part ", f"{BUILDING} ").astype(object) + materials
    return gpd.GeoDataFrame(labels).assign(label=np.where(names == BUILDING, footprints, names))


@dataclass(frozen=True)
class Lessons:
    """One example's shapes by role, in pixels. `colors` and `marks` come with their names."""

    footprints: np.ndarray
    are_parts: bool
    walls: np.ndarray
    stables: np.ndarray
    marks: np.ndarray
    mark_names: np.ndarray
    colors: np.ndarray
    color_names: np.ndarray

    @classmethod
    def of(cls, example: Example) -> "Lessons":
        """Sort an example whose labels went through `with_roles`."""
        shapes, names = shapely.make_valid(example.shapes), example.classes
        role, material = (np.array([name.partition(" ")[at] for name in names], object) for at in (0, 2))
        areas = shapely.area(shapes) > 0
        footprints, marks = areas & np.isin(role, [BUILDING, "part"]), areas & np.isin(role, MARKS)
        colors = np.where(footprints, material, role)
        colored = np.isin(colors, COLORS)
        are_parts = bool((role[footprints] == "part").all())
        walls, stables = shapes[role == WALL], shapes[areas & (role == STABLE)]
        return cls(
            shapes[footprints], are_parts, walls, stables, shapes[marks], role[marks], shapes[colored], colors[colored]
        )
