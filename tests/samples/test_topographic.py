import numpy as np
import pytest
import shapely

from mapkit import MapkitError, metrics, samples
from tests.helpers import picture


def test_the_seed_decides_the_sheet():
    first, again, other = (samples.topographic(seed, (400, 300)) for seed in (1, 1, 2))
    assert first.sheet.shape == (3, 300, 400)
    assert np.array_equal(first.sheet, again.sheet) and first.guide.equals(again.guide)
    assert not np.array_equal(first.sheet, other.sheet)


@pytest.mark.parametrize("label", ["railroad", "road", "scarp", "thrust"])
def test_the_truth_lies_on_the_ink(taught, label):
    x, y = shapely.get_coordinates(taught.only(label).truth.geometry).astype(int).T
    assert (picture(taught.sheet)[y, x].max(axis=1) < 130).mean() > 0.95


def test_the_guide_is_misaligned_and_out_of_date(taught):
    guide, truth = taught.guide, taught.truth
    assert metrics.correctness(guide, truth, 3) < 0.5
    assert metrics.correctness(guide[guide["printed"]], truth, 22) > 0.99
    assert metrics.correctness(guide[~guide["printed"]], truth, 5) < 0.3
    assert metrics.completeness(guide, truth, 22) < 0.98


def test_bad_requests(taught):
    with pytest.raises(MapkitError, match="size"):
        samples.topographic(size=100_000)
    with pytest.raises(MapkitError, match="canal"):
        taught.only("canal")
