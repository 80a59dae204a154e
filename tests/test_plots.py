import numpy as np
from affine import Affine
from PIL import Image

from mapkit import plots
from tests.helpers import blank_sheet, layer


def test_features_are_drawn_in_place_on_a_slice(tmp_path):
    sheet = blank_sheet(transform=Affine(2, 0, 500_000, 0, -2, 4_000_000), crs=32610).isel(x=slice(100, 300))
    line = layer([(500_300, 3_999_400), (500_300, 3_999_800)], crs=32610).to_crs(4326)  # column 150
    picture = plots.overlay(sheet, {r"$\not math$": line, "nothing": layer()}, title="$_$")
    picture.save(tmp_path / "picture.png")

    pixels = np.array(Image.open(tmp_path / "picture.png"))[::-1]
    x, y = picture.axes[0].transData.transform((50, 200))
    magenta = np.flatnonzero((pixels[round(y), :, 0] > 200) & (pixels[round(y), :, 1] < 80))
    assert len(magenta) and np.abs(magenta - x).max() < 3
