"""Join a drawn line to the lines that are there."""

import shapely

from mapkit.features.selection import is_off_map, is_rejected
from mapkit.review.edits import attach_ends
from mapkit.review.label_file import Change, Values
from mapkit.review.worksheet import FEATURES, Worksheet


def adding_attached(worksheet: Worksheet, shape: shapely.Geometry, values: Values, reach: float) -> list[Change]:
    """Describe a new feature, and then the changes to the lines that it meets."""
    shape, meeting = attached(worksheet, shape, values["label"], reach)
    return [worksheet.adding(FEATURES, shape, values), *meeting]


def attached(
    worksheet: Worksheet, shape: shapely.Geometry, label: str | None, reach: float, but: int | None = None
) -> tuple[shapely.Geometry, list[Change]]:
    """Snap a line's ends to lines of its class within `reach`, other than the row `but`. Those gain a vertex."""
    if not isinstance(shape, shapely.LineString):
        return shape, []
    rows = worksheet[FEATURES]
    left, top, right, bottom = shape.buffer(reach, quad_segs=2).bounds
    near = rows.cx[left:right, top:bottom]
    usable = ~is_rejected(near) & ~is_off_map(near) & (near.geom_type == "LineString") & (near.index != but)
    others = near[usable & near["label"].isin([label])].geometry
    line, changed = attach_ends(shape, others.to_numpy(), reach)
    if not line.length:  # both ends went to one point
        return shape, []
    meeting = (worksheet.changing(FEATURES, [others.index[at]], {}, met) for at, met in changed.items())
    return line, [change for changes in meeting for change in changes]
