import numpy as np
import pytest
import shapely

from mapkit.engine import patches
from mapkit.engine.examples import prepare_examples
from mapkit.engine.windows import Augmentation, WindowSampler
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import layer

GEOMETRY_ONLY = Augmentation(color=0)
GRID = layer(*[[(0, y), (1300, y)] for y in range(30, 1200, 60)])


def ramp(dpi=None):
    """A sheet whose first two bands tell each pixel's place, modulo 250."""
    y, x = np.mgrid[:1200, :1300]
    return sheet_from_array(np.dstack([x % 250, y % 250, 0 * x]).astype(np.uint8), "ramp", dpi=dpi)


def sampler(*example, dpi=None, augmentation=GEOMETRY_ONLY):
    return WindowSampler(prepare_examples([example], "line"), 96, dpi, augmentation, seed=0)


def sources(window, trusted=True):
    """The sheet coordinates of the centers of the window's trusted cells."""
    row, column = np.nonzero((window.trust > 0) == trusted)
    return np.column_stack(~window.transform @ (2 * column + 0.5, 2 * row + 0.5)), window.image[2 * row, 2 * column]


@pytest.mark.parametrize("scan_dpi", [300, 600])
def test_the_transform_tells_where_each_pixel_came_from(scan_dpi):
    windows = sampler(ramp(scan_dpi), GRID, dpi=300)
    for window in (windows.draw() for _ in range(30)):
        places, colors = sources(window)
        assert np.median(np.abs((places - 0.5) % 250 - colors[:, :2])) < 0.6
        assert abs(window.transform.determinant) ** 0.5 * scan_dpi == pytest.approx(300, rel=0.2)


def test_no_training_window_sees_a_held_out_pixel():
    windows = sampler(ramp(), GRID)
    squares = [shapely.box(*~window.transform @ (0, 0), *~window.transform @ (96, 96)) for window in windows.held_out]
    held_out = shapely.union_all(squares)
    assert len(squares) >= 3 and held_out.area == len(squares) * 96**2
    overlaps = 0
    for window in (windows.draw() for _ in range(300)):
        assert not shapely.contains_xy(held_out, *sources(window)[0].T).any()
        places, colors = sources(window, trusted=False)
        inside = shapely.contains_xy(held_out.buffer(-2), *places.T)
        overlaps += inside.any()
        assert (colors[inside] == 255).all()
    assert overlaps > 10


def test_only_the_labeled_area_is_trusted_and_it_is_complete():
    area = shapely.Point(600, 600).buffer(200)
    windows = sampler(ramp(), GRID, area)
    for window in (windows.draw() for _ in range(30)):
        assert shapely.contains_xy(area.buffer(2), *sources(window)[0].T).all()
        assert window.trust.max() == 2


def test_a_kind_can_forbid_mirroring():
    windows = sampler(ramp(), GRID, augmentation=Augmentation(mirror=False))
    assert all(windows.draw().transform.determinant > 0 for _ in range(30))


def test_the_pixels_kept_in_memory_are_capped(monkeypatch):
    monkeypatch.setattr(patches, "_MAX_BYTES", 6 * 2**20)
    assert 0 < sum(patch.image.nbytes for patch in sampler(ramp(), GRID).patches) <= 6 * 2**20


def test_a_rare_class_gets_more_than_its_share_of_anchors():
    labels = layer([(0, 100), (1280, 100)], [(600, 900), (680, 900)], label=["common", "rare"])
    y = np.vstack([patch.anchors for patch in sampler(ramp(), labels).patches])[:, 1]
    assert (y == 900).sum() / (y == 100).sum() == pytest.approx(1 / 4, rel=0.05)  # against 1/16 of the length
