from pathlib import Path

import papermill
import pytest
from PIL import Image

from mapkit import read_features, write_features
from tests.helpers import picture

NOTEBOOK = Path(__file__).parents[1] / "notebooks/01-trace-lines.ipynb"


@pytest.mark.parametrize("own_maps", [False, True])
def test_the_first_notebook(tmp_path, taught, own_maps):
    parameters = {"minutes": 0.1}
    if own_maps:
        Image.fromarray(picture(taught.sheet)).save(tmp_path / "scan.jpg", quality=95)
        write_features(taught.only("stream").guide, tmp_path / "guide.shp")
        parameters |= {"sheet_path": "scan.jpg", "guide_path": "guide.shp"}

    run = papermill.execute_notebook(NOTEBOOK, tmp_path / "run.ipynb", parameters, cwd=tmp_path, progress_bar=False)

    shown = [output.get("data", {}) for cell in run.cells for output in cell.get("outputs", [])]
    assert sum("image/jpeg" in data for data in shown) == 5
    assert (read_features(tmp_path / "mapkit-output/lines.gpkg").crs is None) == own_maps
