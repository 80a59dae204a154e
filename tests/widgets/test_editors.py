"""The widgets through their event handlers, with no browser."""

import numpy as np
import pytest
import shapely
from PIL import Image

import mapkit
from mapkit.errors import CoordinateError
from mapkit.widgets import Georeferencer, LabelInspector, SeedLabeler
from tests.georeferencing.test_placing import TRUE, points_of
from tests.helpers import blank_sheet, layer, noise


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def draw(widget, key, *points):
    widget.press(key)
    for point in points:
        widget.view.on_pointer("click", shapely.Point(point))
    widget.press("enter")


def test_work_is_saved_and_resumed_with_no_path_given(unseen):
    draw(SeedLabeler(unseen.sheet, "tuft"), "b", (100, 200), (130, 220))
    resumed = SeedLabeler(unseen.sheet.isel(x=slice(50, None)))
    assert (list(resumed.features["label"]), resumed.features.crs, resumed.labeled_area) == (["tuft"], 32610, None)
    assert resumed.features.total_bounds[[0, 3]] == pytest.approx(unseen.sheet.rio.transform() @ (100, 200))


def test_train_takes_what_was_drawn_as_it_is(taught):
    labeler = SeedLabeler(taught.sheet, ["fault", "tuft"])
    draw(labeler, "l", (300, 300), (600, 340))
    labeler.press("2")
    draw(labeler, "b", (400, 400), (430, 420))
    for _ in range(2):
        assert mapkit.lines.train([(taught.sheet, labeler.features, labeler.labeled_area)], steps=1).classes == (
            "fault",
        )
        draw(labeler, "e", (200, 200), (800, 200), (800, 800))
    assert len(labeler.labeled_area) == 2


def test_a_line_over_blank_paper_stays_as_drawn():
    labeler = SeedLabeler(blank_sheet())
    draw(labeler, "l", (50, 50), (200, 80), (350, 50))
    assert labeler.features.geometry[0].coords[:] == [(50, 50), (200, 80), (350, 50)]


def test_stepping_through_a_folder_passes_a_broken_picture(tmp_path):
    (folder := tmp_path / "maps").mkdir()
    for seed, name in enumerate(("a.png", "c.JPG")):
        Image.fromarray(noise(seed=seed)).save(folder / name)
    (folder / "b.png").write_text("broken")
    labeler = SeedLabeler(folder, "island")
    draw(labeler, "b", (5, 5), (20, 20))
    labeler.press(".")
    assert "b.png" in labeler.status.value
    labeler.press(".")
    labeler.press("w")

    resumed = SeedLabeler(folder)
    assert resumed.page == 2
    assert [(sheet.name, len(boxes), area is None) for sheet, boxes, area in resumed.examples] == [
        ("a.png", 1, True),
        ("c.JPG", 0, False),
    ]


def test_a_failed_save_is_shown_and_keeps_the_sketch():
    labeler = SeedLabeler(blank_sheet())
    hidden = labeler.path.rename("elsewhere.gpkg")
    draw(labeler, "g", (50, 50), (200, 80), (100, 200))
    assert "mapkit-problem" in labeler.status.value
    hidden.rename(labeler.path)
    labeler.press("enter")
    assert len(labeler.features) == 1


def test_typed_attributes_keep_their_types():
    inspector = LabelInspector(blank_sheet(), layer([(10, 10), (90, 90)], lanes=[2]))
    inspector.form.fields["lanes"].value = "many"
    assert "whole number" in inspector.status.value
    assert inspector.form.fields["lanes"].value == "2"
    inspector.form.fields["lanes"].value = "4"
    assert inspector.features.loc[0, ["lanes", "review"]].tolist() == [4, "accepted"]


def test_an_empty_result_can_be_inspected_and_drawn_on():
    inspector = LabelInspector(blank_sheet(), layer())
    inspector.press("a")
    assert "Nothing is selected" in inspector.status.value
    draw(inspector, "d", (10, 10), (90, 90))
    assert list(inspector.features["review"]) == ["accepted"]


def test_the_loop_from_review_to_training_and_back(model, unseen):
    inspector = LabelInspector(unseen.sheet, model.extract(unseen.sheet))
    inspector.reject()
    inspector.accept_from(0)
    tuned = mapkit.lines.train([(unseen.sheet, inspector.features)], start=model, steps=5)
    again = LabelInspector(unseen.sheet, tuned.extract(unseen.sheet)).features
    assert again["review"].count() == len(inspector.features.dropna(subset="review"))
    assert again[again["review"].isna()].length.sum() < 0.15 * again.length.sum()


def test_an_inset_is_cut_out_of_the_main_panel():
    widget = Georeferencer(blank_sheet(), points_of())
    assert widget.sheet.rio.transform().almost_equals(TRUE, 1e-4)
    draw(widget, "p", (150, 100), (250, 100), (250, 200), (150, 200))
    widget.add_points(points_of(TRUE @ TRUE.scale(3), np.array([(160.0, 110)])))
    with pytest.raises(CoordinateError, match="panel 1: Too few"):
        _ = widget.sheets
    widget.add_points(points_of(TRUE @ TRUE.scale(3), np.array([(240.0, 190)])))

    sheets = Georeferencer(blank_sheet(), points_of()).sheets
    assert mapkit.find_face(sheets["main"]).area == pytest.approx((400 * 300 - 100**2) * 0.5**2)
    assert mapkit.find_face(sheets["panel 1"]).area == pytest.approx(100**2 * 1.5**2)
