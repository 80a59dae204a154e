import geopandas as gpd
import numpy as np
import pytest
import shapely

import mapkit
from mapkit import accuracy
from mapkit.errors import ArgumentError, FeatureError
from mapkit.lines import PRESETS, LineModel
from mapkit.sheets.frame import Frame
from mapkit.widgets import SeedLabeler
from tests.helpers import blank_sheet, layer


class Ruler(LineModel):
    """Finds a level line every 100 pixels."""

    def extract(self, sheet, within=None, device=None):
        return layer(*([(0, y), (3000, y)] for y in range(50, 3000, 100)), label=["line"] * 30)


def test_windows_avoid_all_that_a_model_and_its_parent_saw(taught, tmp_path):
    left, top = shapely.box(0, 0, 700, 1536), shapely.box(0, 0, 1536, 700)
    parent = mapkit.lines.train([(taught.sheet, taught.truth, left)], steps=1)
    part = taught.sheet.isel(x=slice(600, None))
    mapkit.lines.train([(part, taught.truth, top)], steps=1, start=parent).save(tmp_path / "model.safetensors")
    model = mapkit.load_model(tmp_path / "model.safetensors")

    squares = [mapkit.find_face(window) for window in accuracy.draw_windows(taught.sheet, model, count=9, size=200)]
    assert shapely.union_all(squares).area == 9 * 200**2
    assert (taught.face - left - top).covers(shapely.union_all(squares))
    with pytest.raises(ArgumentError, match="Only 9 windows"):
        accuracy.draw_windows(taught.sheet, model, count=10, size=200)
    with pytest.raises(ArgumentError, match="was trained on this part"):
        accuracy.measure(model, [(taught.sheet, taught.truth, shapely.box(600, 800, 900, 900))])


def test_scores_and_intervals_follow_from_the_windows():
    """Half of 36 windows hold just the line that is found, and the rest hold it nowhere near: a binomial."""
    model, sheet = Ruler(PRESETS["fast"], ["line"], None), blank_sheet(600, 600)
    examples = []
    for number in range(36):
        x, y = 100 * np.array(divmod(number, 6))
        truth = layer([(x, y + 50 + 30 * (number % 2)), (x + 100, y + 50 + 30 * (number % 2))])
        examples.append((sheet.rename("odd" if number % 2 else "even"), truth, shapely.box(x, y, x + 100, y + 100)))
    scores = accuracy.measure(model, examples, groups={"odd": "1900s", "even": "1950s"}).set_index(["group", "score"])

    assert scores.loc["all", "correctness"].tolist() == pytest.approx(
        [0.5, 0.5 - 1.96 / 12, 0.5 + 1.96 / 12, 36], abs=0.03
    )
    assert scores.loc["1950s", "apls"].tolist() == pytest.approx([1, 1, 1, 18])
    assert scores.loc["1900s", "completeness"].tolist() == [0, 0, 0, 18]
    assert accuracy.measure(model, examples[:4])["low"].isna().all()
    assert mapkit.charts.intervals(scores.reset_index())._repr_png_().startswith(b"\x89PNG")


def test_a_whole_sheets_truth_may_miss_some_windows():
    model = Ruler(PRESETS["fast"], ["line"], None)
    windows = accuracy.draw_windows(blank_sheet(1200, 1200), model, count=9, size=400)

    def correctness(y):
        truth = layer([(0, y), (1200, y)])
        return accuracy.measure(model, [(window, truth, mapkit.find_face(window)) for window in windows])["value"][0]

    assert correctness(50) == pytest.approx(1 / 12)
    with pytest.raises(mapkit.MapkitError, match="misses"):
        correctness(5000)


def test_a_misplaced_truth_is_refused_beside_a_good_one():
    model, area = Ruler(PRESETS["fast"], ["line"], None), shapely.box(0, 0, 400, 400)
    examples = [(blank_sheet(side, side), layer([(0, y), (400, y)]), area) for side, y in ((600, 50), (700, 5000))]
    with pytest.raises(mapkit.MapkitError, match="misses"):
        accuracy.measure(model, examples)


def test_traced_windows_give_about_the_whole_sheets_scores(model, unseen, tmp_path):
    truth = unseen.only(*model.classes).truth
    tracer = SeedLabeler(accuracy.draw_windows(unseen.sheet, model, count=9, size=340), path=tmp_path / "truth.gpkg")
    with pytest.raises(FeatureError, match="No window is finished"):
        accuracy.measure(model, tracer.examples)
    for _ in range(8):
        frame = Frame.of(tracer.scan)
        seen = truth.clip(mapkit.find_face(tracer.scan)).assign(sheet=frame.scan)
        rows = gpd.GeoDataFrame(seen[["label", "sheet"]], geometry=frame.to_pixels(seen.geometry.to_numpy()))
        tracer.worksheet.commit("draw", tracer.worksheet.adding_all("features", rows))
        tracer.mark_complete()

    scores = accuracy.measure(model, tracer.examples).set_index("score")
    found = model.extract(unseen.sheet)
    assert scores["windows"].eq(8).all()
    assert scores["value"]["completeness"] == pytest.approx(mapkit.metrics.completeness(found, truth, 14), abs=0.1)
