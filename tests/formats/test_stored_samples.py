"""Files that this or an earlier version wrote. `tools/write_format_samples.py` adds those of a new format."""

import shutil
from pathlib import Path

import pytest
import torch

import mapkit
from mapkit import widgets
from mapkit.review import label_file
from mapkit.training import model_file

HERE = Path(__file__).parent
CLASSES = {
    "lines": ("road", "stream"),
    "symbols": ("marsh",),
    "areas": ("marsh", "mine", "woods"),
    "buildings": ("building",),
    "regions": ("Holcor 3",),
}


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("version", range(1, model_file.FORMAT_VERSION + 1))
def test_a_stored_model_opens_whole_and_runs(version, kind):
    path = HERE / f"models-{version}/{kind}.safetensors"
    model, (weights, _) = mapkit.load_model(path), model_file.read_model(path)
    assert (model.kind, model.classes, model.training["steps"]) == (kind, CLASSES[kind], 3)
    torch.testing.assert_close(model.network.state_dict(), weights, rtol=0, atol=0)
    assert {"id", "label", "confidence"} <= set(model.extract(mapkit.samples.sanborn(size=512).sheet))


@pytest.mark.parametrize("version", range(1, label_file.FORMAT_VERSION + 1))
def test_stored_label_files_resume_with_their_history(tmp_path, version):
    folder = shutil.copytree(HERE / f"labels-{version}", tmp_path / "labels")
    sheet = mapkit.samples.topographic(seed=1, size=1024).sheet
    # A synthetic sheet's hash can change with the libraries that draw it.
    sheet.attrs["scan"] = mapkit.read_features(folder / "reviewed.gpkg")["sheet"][0]

    labeler = widgets.SeedLabeler(sheet, path=folder / "drawn.gpkg")
    assert (list(labeler.features["label"]), len(labeler.labeled_area)) == (["Röhricht"], 1)
    assert labeler.features.total_bounds[[0, 3]] == pytest.approx(sheet.rio.transform() @ (100, 200))

    inspector = widgets.LabelInspector(sheet, path=folder / "reviewed.gpkg")
    assert sorted(inspector.features["review"].fillna("")) == ["", "accepted", "rejected"]
    inspector.worksheet.undo()
    assert sorted(inspector.features["review"].fillna("")) == ["", "", "accepted"]

    assert len(widgets.Georeferencer(sheet, path=folder / "control.gpkg").control_points) == 5
