import numpy as np
import pytest
import shapely

import mapkit
from mapkit.errors import FeatureError
from mapkit.sheets.opening import sheet_from_array


@pytest.mark.parametrize("name", ["thrust", "scarp", "stream"])
def test_rough_clicks_snap_to_the_print_and_keep_their_direction(unseen, name):
    true = max(unseen.only(name).truth.geometry, key=shapely.length)
    rng = np.random.default_rng(0)
    rough = shapely.transform(true.simplify(16), lambda points: points + rng.normal(0, 5, points.shape))
    snapped = mapkit.lines.snap(unseen.sheet, rough)
    near = true.buffer(4)  # 2 pixels
    assert rough.intersection(near).length < 0.8 * rough.length
    assert snapped.intersection(near).length > 0.9 * snapped.length
    assert shapely.get_point(snapped, 0).distance(shapely.get_point(true, 0)) < 25


def test_grainy_paper_does_not_attract_a_line():
    paper = np.random.default_rng(0).normal(230, 4, (300, 400, 3)).astype(np.uint8)
    line = shapely.LineString([(50, 50), (200, 120), (350, 100)])
    assert mapkit.lines.snap(sheet_from_array(paper, "paper"), line) is line


def test_only_a_line_can_be_snapped(unseen):
    with pytest.raises(FeatureError, match="LineString"):
        mapkit.lines.snap(unseen.sheet, shapely.Point(0, 0))
