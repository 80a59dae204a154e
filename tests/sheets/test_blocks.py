import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from mapkit.sheets.blocks import cut_blocks, map_blocks, read_overview
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import noise

sides = st.integers(1, 70)


@given(sides, sides, st.integers(5, 80), st.integers(0, 20))
def test_every_pixel_has_exactly_one_owner(height, width, size, halo):
    corners = np.argwhere(np.ones((width, height))).astype(float)
    owners = sum(block.owns(corners).astype(int) for block in cut_blocks(height, width, size, halo))
    assert (owners == 1).all()


@given(sides, sides, st.integers(15, 80), st.integers(0, 20), st.integers(11, 50), st.integers(0, 9))
def test_a_view_holds_the_sheets_pixels_however_it_is_chunked(height, width, size, halo, chunk, start):
    image = noise(height + start, width)
    sheet = sheet_from_array(image, "noise").chunk(band=2, y=chunk, x=chunk + 3).isel(y=slice(start, None))
    blocks = cut_blocks(height, width, size, halo)
    for block, view in zip(blocks, map_blocks(lambda view, _: view, sheet, blocks), strict=True):
        left, top, right, bottom = block.core
        wanted = image[start:][max(top - halo, 0) : bottom + halo, max(left - halo, 0) : right + halo]
        assert np.array_equal(view, wanted)


def test_only_touched_blocks_are_listed():
    blocks = cut_blocks(300, 300, 100, 10, touching=shapely.LineString([(150, 20), (150, 150)]))
    assert [block.core for block in blocks] == [(100, 0, 200, 100), (100, 100, 200, 200)]


def test_the_overview_is_the_mean_of_each_cell():
    image = noise(1500, 2100)
    overview, factor = read_overview(sheet_from_array(image, "noise"), 700)
    assert factor == 3
    assert np.abs(overview - image.reshape(500, 3, 700, 3, 3).mean(axis=(1, 3))).max() <= 1


def test_results_keep_their_order_across_regions(monkeypatch):
    monkeypatch.setattr("mapkit.sheets.blocks._REGION", 20)
    blocks = cut_blocks(40, 60, 10, 2)
    assert map_blocks(lambda _, block: block, sheet_from_array(noise(), "noise"), blocks) == blocks
