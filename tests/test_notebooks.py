from pathlib import Path

import papermill
import pytest
from PIL import Image

from mapkit import read_features, write_features
from tests.helpers import picture

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
BUDGET = {"minutes": 0.05, "count": 30}


def pictures_in(notebook, folder, parameters):
    """Run a notebook, and count the outputs that show a picture with no kernel."""
    run = papermill.execute_notebook(notebook, folder / "run.ipynb", parameters, cwd=folder, progress_bar=False)
    shown = [output.get("data", {}) for cell in run.cells for output in cell.get("outputs", [])]
    return sum("image/jpeg" in data or "image/png" in data for data in shown)


@pytest.mark.parametrize(
    ("number", "pictures"), [(1, 5), (2, 3), (3, 7), (4, 6), (5, 4), (6, 4), (7, 5), (8, 3), (9, 2), (10, 2)]
)
def test_every_notebook_runs_and_shows_its_pictures(tmp_path, number, pictures):
    notebook = NOTEBOOKS[number - 1]
    budget = {name: value for name, value in BUDGET.items() if name in papermill.inspect_notebook(notebook)}
    assert pictures_in(notebook, tmp_path, budget) == pictures


def test_the_first_notebook_on_files(tmp_path, taught):
    Image.fromarray(picture(taught.sheet)).save(tmp_path / "scan.jpg", quality=95)
    write_features(taught.only("stream").guide, tmp_path / "guide.shp")
    assert (
        pictures_in(NOTEBOOKS[0], tmp_path, {"minutes": 0.1, "sheet_path": "scan.jpg", "guide_path": "guide.shp"}) == 5
    )
    assert read_features(tmp_path / "mapkit-output/lines.gpkg").crs is None
