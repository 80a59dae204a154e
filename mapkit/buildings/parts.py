"""Give each room its marks, and group the rooms into buildings. Lengths are in heights of a story figure."""

import numpy as np
import pandas as pd
import shapely
from scipy.cluster.hierarchy import DisjointSet

from mapkit.buildings.findings import Findings
from mapkit.buildings.labels import STABLE
from mapkit.features.selection import polygon_parts
from mapkit.networks.plan_reader import STORIES

_FIGURE_PRESENT, _USE_PRESENT, _LEGIBLE = 0.35, 0.6, 0.5
_NO_FIGURE, _ILLEGIBLE = 0.6, 0.25  # the confidence of a part with no story figure, and with a mark that cannot be read
_SMUDGED = 0.15
_OWN_BUILDING = 30  # the area from which a masonry room with a figure is a building, even if its use was not read
_ANNEX, _ANNEX_SHARE = 25, 0.4  # a frame room with words on it that is smaller than both belongs to its neighbor
_GALLERY_WIDTH, _FRONTAGE = 4, 2
_LEAST_CONTACT = 0.35
_SMALLEST, _UNMARKED_LIMIT = 0.6, 20  # areas: of any building, and of the largest that may have no mark at all
_SQUARE = 0.85  # of its envelope


def assemble(findings: Findings) -> pd.DataFrame:
    """List the parts, with their attributes, their `building`, and whether each is its `main` one."""
    figure = findings.figure
    parts = _with_marks(findings)
    parts["geometry"] = shapely.buffer(
        parts["geometry"].to_numpy(), findings.wall / 2, join_style="mitre", mitre_limit=2
    )
    parts["size"] = shapely.area(parts["geometry"].to_numpy()) / figure**2
    parts["principal"] = _are_principal(parts, _contacts(parts, findings))
    parts = _share_out_galleries(parts, findings)
    parts["building"] = _group(parts, _contacts(parts, findings))

    parts = parts[_are_buildings(parts) | findings.washes_suffice]
    order = parts.assign(lettered=parts["use"].notna() & parts["principal"]).sort_values(
        ["lettered", "size"], ascending=False
    )
    return parts.assign(main=~order["building"].duplicated()).reset_index(drop=True)


def _are_buildings(parts: pd.DataFrame) -> pd.Series:
    """A stain, a cistern and a key map's block are colored too, but no surveyor has put a figure on them."""
    shapes = parts["geometry"].to_numpy()
    is_square = shapely.area(shapes) > _SQUARE * shapely.area(shapely.oriented_envelope(shapes))
    sizes = parts.groupby("building")["size"].transform("sum")
    is_shed = (sizes < _UNMARKED_LIMIT) & (parts["material"] == "frame")
    shown = parts["marked"] | (is_square & (parts["worded"] | is_shed))
    return shown.groupby(parts["building"]).transform("any") & (sizes > _SMALLEST)


def _with_marks(findings: Findings) -> pd.DataFrame:
    rooms, marks = findings.rooms.copy(), findings.marks
    marks = marks[marks["presence"] > np.where(marks["name"].isin(STORIES), _FIGURE_PRESENT, _USE_PRESENT)]
    spots = shapely.points(marks[["x", "y"]].to_numpy())
    mark, room = shapely.STRtree(rooms["geometry"].to_numpy()).query_nearest(spots, findings.wall, all_matches=False)
    marks = marks.iloc[mark].assign(room=room, sureness=lambda marks: marks["presence"] * marks["confidence"])
    # A note may stand beside a letter, so words are taken for the use only where there is no clear letter.
    # Likewise any stray stroke looks like a 1, as does the figure of a lean-to whose wall was missed.
    marks["rank"] = marks["sureness"] * marks["name"].map({"other": 0.7, "1": 0.5}).fillna(1).astype(float)
    # So a 1 does not stand in for a smudge, which may be the true figure.
    marks["rank"] = marks["rank"].mask(marks["confidence"] < _SMUDGED, 0.7 * marks["presence"])
    marks = marks.sort_values("rank", ascending=False)
    is_figure = marks["name"].isin(STORIES)
    figures, uses = (
        marks[own].drop_duplicates("room").set_index("room").reindex(rooms.index) for own in (is_figure, ~is_figure)
    )

    rooms["stories"] = figures["name"].where(figures["confidence"] > _LEGIBLE).astype(float)
    rooms["use"] = uses["name"].where(uses["confidence"] > _LEGIBLE).astype(object).mask(rooms["crossed"] > 0.5, STABLE)
    rooms["worded"] = uses["sureness"] > 0.8
    rooms["marked"] = (
        rooms["stories"].notna() | (rooms["use"] == STABLE) | (rooms["worded"] & (rooms["use"] != "other"))
    )
    for table, column, if_absent in ((figures, "stories", _NO_FIGURE), (uses, "use", 1)):
        rooms["confidence"] *= (
            table["sureness"].mask(table["name"].notna() & rooms[column].isna(), _ILLEGIBLE).fillna(if_absent)
        )
    rooms["confidence"] *= np.maximum(rooms["crossed"], 1 - rooms["crossed"])
    return rooms


def _contacts(parts: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """List each `part` and `other` that share a wall, both ways round, with its `length`."""
    reach = findings.wall / 3
    grown = shapely.buffer(parts["geometry"].to_numpy(), reach, join_style="mitre", mitre_limit=2)
    part, other = shapely.STRtree(grown).query(grown, "intersects")
    part, other = part[part != other], other[part != other]
    lengths = shapely.area(shapely.intersection(grown[part], grown[other])) / (2 * reach) / findings.figure
    return pd.DataFrame({"part": part, "other": other, "length": lengths})[lengths > _LEAST_CONTACT]


def _are_principal(parts: pd.DataFrame, contacts: pd.DataFrame) -> pd.Series:
    """Mark the parts that make a building of their own."""
    largest_neighbor = pd.Series(parts["size"].to_numpy()[contacts["other"]], contacts["part"]).groupby(level=0).max()
    small = (parts["size"] < _ANNEX) & (parts["size"] < _ANNEX_SHARE * largest_neighbor.reindex(parts.index))
    frame = parts["material"] == "frame"
    masonry = ~frame & (parts["size"] > _OWN_BUILDING) & parts["stories"].notna()
    return (parts["use"].notna() & ~(frame & small & (parts["use"] == "other"))) | masonry


def _share_out_galleries(parts: pd.DataFrame, findings: Findings) -> pd.DataFrame:
    """Cut a gallery that runs along several buildings into the stretch in front of each."""
    contacts, shapes = _contacts(parts, findings), parts["geometry"].to_numpy()
    width = 2 * shapely.area(shapes) / shapely.length(shapes) / findings.figure
    narrow = (width < _GALLERY_WIDTH) & parts["use"].isin([None, np.nan, "other"]) & (parts["material"] == "frame")
    fronts = contacts[narrow.to_numpy()[contacts["part"]] & parts["principal"].to_numpy()[contacts["other"]]]
    rows, pieces = [], []
    for gallery, behind in fronts[fronts["length"] > _FRONTAGE].groupby("part")["other"]:
        facing = shapely.intersection(
            shapely.buffer(shapes[behind], findings.wall, join_style="mitre"), shapes[gallery].exterior
        )
        spans = shapely.length(facing)
        # A narrow shop between two others is no gallery: they face it from both sides.
        if len(behind) < 2 or spans.sum() > 0.62 * shapes[gallery].length:
            continue
        points, owner = shapely.get_coordinates(
            shapely.segmentize(shapely.buffer(shapes[behind], -1), findings.figure), return_index=True
        )
        points, first = np.unique(points, axis=0, return_index=True)
        cells = shapely.get_parts(
            shapely.voronoi_polygons(shapely.multipoints(points), extend_to=shapes[gallery], ordered=True)
        )
        shares = [shapely.union_all(shapely.make_valid(cells[owner[first] == number])) for number in range(len(behind))]
        stretches = polygon_parts(shapely.intersection(shares, shapes[gallery]))[0]
        rows += [gallery] * len(stretches)
        pieces += list(stretches)
    cut = parts.iloc[rows].assign(
        geometry=np.array(pieces, object), use=None, principal=False, compartment=-len(parts) - 1
    )
    cut["size"] = shapely.area(cut["geometry"].to_numpy()) / findings.figure**2
    cut["compartment"] -= np.arange(len(cut))
    return pd.concat([parts.drop(index=rows), cut], ignore_index=True)


def _group(parts: pd.DataFrame, contacts: pd.DataFrame) -> np.ndarray:
    """Join parts along their longest walls first, and never two buildings across a solid wall."""
    compartment, principal = parts["compartment"].to_numpy(), parts["principal"].to_numpy()
    outbuilding = ((parts["material"] == "frame") & parts["use"].isin([STABLE, "auto"])).to_numpy()
    joins_outbuilding = outbuilding | ((parts["material"] == "frame") & (parts["use"] == "other")).to_numpy()
    one, other = contacts["part"].to_numpy(), contacts["other"].to_numpy()
    same = (compartment[one] == compartment[other]) | (outbuilding[one] & joins_outbuilding[other])
    groups, taken = DisjointSet(range(len(parts))), principal.copy()
    for pair in np.lexsort((-contacts["length"].to_numpy(), ~same)):
        roots = groups[one[pair]], groups[other[pair]]
        both_principal = principal[one[pair]] and principal[other[pair]]
        if (same[pair] and both_principal) or not (taken[roots[0]] and taken[roots[1]]):
            groups.merge(*roots)
            taken[groups[roots[0]]] = taken[list(roots)].any()
    return np.array([groups[number] for number in range(len(parts))], int)
