"""Lines as a networkx graph."""

import geopandas as gpd
import networkx as nx
import numpy as np
import shapely

from mapkit.features.measures import geodesic_lengths
from mapkit.features.network import Network
from mapkit.features.selection import check_features, class_names, is_usable, line_parts, require


def to_networkx(lines: gpd.GeoDataFrame) -> nx.MultiGraph:
    """Make a graph whose nodes are the junctions and ends, with `x` and `y`.

    An edge has its row's attributes, its `geometry` and its `length`: in meters, or in coordinate
    units where there is no CRS. Lines meet where they share a vertex or one ends on another, and
    only if they are of one class.
    """
    name = check_features(lines, "line layer")
    rows, graph = lines[is_usable(lines)], nx.MultiGraph(crs=lines.crs)
    if len(rows):
        require(rows, name, "lines")
    attributes = rows.drop(columns=[rows.geometry.name, "length_m"], errors="ignore").to_dict("records")
    classes = class_names(rows, "")
    parts, row = line_parts(shapely.force_2d(rows.geometry.to_numpy()))
    for own in (np.flatnonzero(classes[row] == label) for label in np.unique(classes[row])):
        network = Network.from_lines(parts[own], 1e-9 if lines.crs and lines.crs.is_geographic else 1e-4)
        chains = network.chains(by=network.source)
        junctions, ends = np.unique(chains.ends, return_inverse=True)
        ends = ends.reshape(-1, 2) + len(graph)
        graph.add_nodes_from(
            (number, {"x": x, "y": y}) for number, (x, y) in enumerate(network.points[junctions].tolist(), len(graph))
        )
        shapes = gpd.GeoSeries(chains.lines(network.points), crs=lines.crs)
        lengths = geodesic_lengths(shapes) if lines.crs else shapes.length
        for (start, stop), source, shape, length in zip(
            ends.tolist(), row[own][network.source[chains.first_edges]], shapes, lengths, strict=True
        ):
            values = attributes[source] if attributes else {}
            graph.add_edges_from([(start, stop, values | {"geometry": shape, "length": float(length)})])
    return graph
