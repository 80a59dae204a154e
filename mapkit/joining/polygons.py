"""Join polygons across the seams between sheets. Everything is in meters."""

import numpy as np
import pandas as pd
import shapely

from mapkit.features.network import group_linked

_SAME = 0.3  # of the smaller one's area, on the ground that both sheets show
_CUT = 0.2  # of the tolerance: a polygon this near its sheet's edge may go on beyond it
_NEARLY_ALL = 0.9


def join_polygons(
    shapes: np.ndarray, sheet: np.ndarray, classes: np.ndarray, grounds: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the polygons, the row that most of each came from, and whether each is cut by a sheet's edge.

    What one sheet shows whole is taken from it alone. What each shows only part of is merged.
    """
    shapes, rims = shapely.make_valid(shapes, method="structure"), shapely.boundary(grounds)
    shapely.prepare([*rims, *grounds])
    is_cut, areas = shapely.dwithin(rims[sheet], shapes, _CUT * tolerance), shapely.area(shapes)
    pairs = shapely.STRtree(shapes).query(
        shapely.envelope(shapely.buffer(shapely.envelope(shapes), tolerance, quad_segs=1))
    )
    one, other = pairs[:, (sheet[pairs[0]] != sheet[pairs[1]]) & (classes[pairs[0]] == classes[pairs[1]])]
    shared = shapely.area(shapely.intersection(shapes[one], shapes[other]))
    same = shared > 0
    in_both = [
        shapely.area(shapely.intersection(shapes[ours[same]], grounds[sheet[theirs[same]]]))
        for ours, theirs in ((one, other), (other, one))
    ]
    same[same] = shared[same] > _SAME * np.minimum(*in_both)

    # Of two whole copies, the better is the one farther from its sheet's edge.
    rank = np.full(len(shapes), -1.0)
    rivals = np.unique(one[same & ~is_cut[one]])
    rank[rivals] = shapely.distance(rims[sheet[rivals]], shapes[rivals])
    beaten = same & (
        (rank[other] > rank[one]) | ((rank[other] == rank[one]) & ~is_cut[one] & (sheet[other] < sheet[one]))
    )
    beaten[beaten] = (
        shapely.area(shapely.intersection(shapes[one[beaten]], grounds[sheet[other[beaten]]]))
        > _NEARLY_ALL * areas[one[beaten]]
    )
    dropped = np.isin(np.arange(len(shapes)), one[beaten])

    facing = is_cut[one] & is_cut[other] & ~same
    facing[facing] = shapely.dwithin(
        *(
            shapely.intersection(shapes[side[facing]], shapely.buffer(rims, 2 * _CUT * tolerance)[sheet[side[facing]]])
            for side in (one, other)
        ),
        tolerance,
    )
    links = np.column_stack([one, other])[(same | facing) & ~dropped[one] & ~dropped[other]]
    links = _best_partners(links, shapes, tolerance)
    table = pd.DataFrame({"group": group_linked(len(shapes), links), "area": areas})[~dropped].sort_values(
        "area", ascending=False
    )
    leaders = table.drop_duplicates("group").sort_index()
    joined, at_edge = shapes[leaders.index], is_cut[leaders.index]
    everything = (
        shapely.union_all(shapely.buffer(grounds, tolerance / 2, join_style="mitre"))
        .buffer(-tolerance / 2, join_style="mitre")
        .boundary
    )
    for _, members in table[table["group"].duplicated(keep=False)].groupby("group"):
        position = leaders.index.get_loc(members.index[0])
        joined[position] = _merged(shapes[members.index], grounds[np.unique(sheet[members.index])], tolerance)
        at_edge[position] = shapely.dwithin(everything, joined[position], _CUT * tolerance)
    return joined, leaders.index.to_numpy(), at_edge


def _best_partners(links: np.ndarray, shapes: np.ndarray, tolerance: float) -> np.ndarray:
    """Keep each polygon's links to those that it faces best, so that a row of houses stays a row."""
    gaps = shapely.distance(*shapes[links.T])
    reach = gaps + tolerance / 20
    contact = shapely.length(
        shapely.intersection(shapely.boundary(shapes[links[:, 0]]), shapely.buffer(shapes[links[:, 1]], reach))
    )
    nearest = pd.Series(gaps).groupby(links[:, 0]).transform("min").to_numpy()
    longest = pd.Series(contact).groupby(links[:, 0]).transform("max").to_numpy()
    return links[(gaps <= nearest + tolerance / 20) & (contact >= longest / 2)]


def _merged(pieces: np.ndarray, grounds: np.ndarray, tolerance: float) -> shapely.Geometry:
    """Unite pieces, and fill what lies between them in the strip that their sheets leave out."""
    whole = shapely.union_all(pieces)
    closed = whole.buffer(tolerance / 2, join_style="mitre").buffer(-tolerance / 2, join_style="mitre")
    return whole.union(closed - shapely.union_all(shapely.buffer(grounds, -_CUT * tolerance, join_style="mitre")))
