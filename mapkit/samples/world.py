"""An invented world, for the region finder's tutorials and tests."""

import geopandas as gpd
import numpy as np
import shapely
from affine import Affine
from rasterio.features import shapes

from mapkit.features.selection import polygon_parts
from mapkit.samples.landscape import smooth_noise
from mapkit.samples.plates import invented_name

_GRID, _DEGREES = (600, 400), 0.25


def countries(seed: int = 0) -> gpd.GeoDataFrame:
    """Give the polygons of an invented world in longitude and latitude, the largest first, each with a `name`."""
    rng = np.random.default_rng(seed)
    heights = sum(weight * smooth_noise(rng, _GRID, length) for weight, length in ((1, 70), (0.45, 24), (0.15, 7)))
    rim = np.minimum.outer(*(np.minimum(np.arange(side), np.arange(side)[::-1]) for side in _GRID[::-1]))
    land = heights - np.clip(3 - rim / 12, 0, None) > 0.45
    transform = Affine.translation(-75, 50) @ Affine.scale(_DEGREES, -_DEGREES)
    coasts = shapely.union_all(
        [shapely.geometry.shape(piece) for piece, _ in shapes(land.view(np.uint8), land, transform=transform)]
    )
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(rng.uniform((-75, -50), (75, 50), (30, 2)))))
    parts = polygon_parts(shapely.intersection(cells, coasts.simplify(_DEGREES)))[0]
    parts = parts[np.argsort(-shapely.area(parts))][: (shapely.area(parts) > 1).sum()]
    names = [f"{invented_name(rng)} {number}" for number in range(1, len(parts) + 1)]
    return gpd.GeoDataFrame({"name": names}, geometry=parts, crs="EPSG:4326")
