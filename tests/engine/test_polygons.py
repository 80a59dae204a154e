import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from mapkit.engine.extraction import Tiling, map_views
from mapkit.engine.polygons import outline_block, whole_polygons
from mapkit.sheets.opening import sheet_from_array


def traced(values, block, zoom=1.0, min_size=0):
    """Polygonize a picture whose gray level is the probability."""
    sheet = sheet_from_array(np.dstack([np.rint(255 * values).astype(np.uint8)] * 3), "map")
    whole = shapely.box(0, 0, *values.shape[::-1])

    def outline(view):
        return outline_block(view.image[None, ..., 0] / np.float32(255), 0.5, view)

    return whole_polygons(list(map_views(outline, sheet, whole, zoom, Tiling(block, 4, 1))), whole, min_size, 0)


@given(st.integers(0, 1000), st.integers(9, 70))
def test_block_edges_change_nothing(seed, block):
    values = np.clip(0.5 + 3 * gaussian_filter(np.random.default_rng(seed).normal(size=(70, 90)), 3), 0, 1)
    one, many = traced(values, 100), traced(values, block)
    holes = [sorted(shapely.get_num_interior_rings(found.polygons)) for found in (one, many)]
    assert holes[0] == holes[1]
    outlines = [shapely.multipolygons(found.polygons).boundary for found in (one, many)]
    assert shapely.hausdorff_distance(*outlines) < 0.15  # each block thins its own vertices
    assert shapely.is_valid(many.polygons).all()
    assert shapely.area(many.polygons).sum() == pytest.approx((values > 0.5).sum(), rel=0.03)


@pytest.mark.parametrize("zoom", [1, 0.5])
def test_holes_are_kept_and_specks_are_not(zoom):
    values = np.zeros((120, 160))
    values[20:100, :120], values[40:80, 40:80], values[30:34, 100:104], values[10:14, 140:144] = 1, 0, 0, 1
    found = traced(values, 48, zoom, min_size=30)
    (polygon,) = found.polygons
    assert polygon.hausdorff_distance(shapely.box(0, 20, 120, 100) - shapely.box(40, 40, 80, 80)) < 0.8
    assert found.means[0] == pytest.approx([1])
