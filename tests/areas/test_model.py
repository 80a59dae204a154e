import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
import torch

import mapkit
from mapkit import accuracy, areas, metrics
from mapkit.areas.chips import ChipSampler, predict_by_chips
from mapkit.areas.unprinted import without_unprinted
from mapkit.engine.examples import prepare_examples
from mapkit.errors import FeatureError
from mapkit.networks.unet import UNet, UNetSettings
from mapkit.training.optimization import Optimization
from tests.helpers import blank_sheet

SMALL_UNET = areas.PRESETS["paper"].but(filters=(8, 16, 16), batch=8, absence_chips=6)


@pytest.fixture(scope="module")
def model(taught):
    """Two classes, from a modern layer that is shifted and out of date."""
    return areas.train([(taught.sheet, taught.only("woods", "mine").area_guide)], steps=400)


@pytest.mark.parametrize("name", ["woods", "mine"])
def test_areas_are_learned_from_imperfect_polygons(model, unseen, name):
    found = model.extract(unseen.sheet)
    assert found.is_valid.all()
    assert set(found.geom_type) == {"Polygon"}
    assert metrics.area_scores(found[found["label"] == name], unseen.only(name).areas).dice > 0.8
    assert found["area_m2"].to_numpy() == pytest.approx(found.area.to_numpy(), rel=2e-3)


def test_a_slice_and_a_saved_model_agree_with_the_whole(model, unseen, tmp_path):
    model.save(tmp_path / "areas.safetensors")
    part = unseen.sheet.isel(x=slice(77, None), y=slice(53, None))
    found = mapkit.load_model(tmp_path / "areas.safetensors").extract(part, within=unseen.face)
    assert metrics.area_scores(found, model.extract(unseen.sheet, within=unseen.face)).iou > 0.995


def test_blank_paper_gives_an_empty_result_with_its_columns(model):
    found = model.extract(blank_sheet())
    assert (len(found), list(found)) == (0, ["id", "label", "confidence", "sheet", "model", "geometry"])


def test_the_probability_raster_is_a_cog_that_matches_the_polygons(model, unseen, tmp_path):
    model.write_probability(unseen.sheet, tmp_path / "chance.tif")
    with rasterio.open(tmp_path / "chance.tif") as file:
        assert (file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"], file.descriptions) == ("COG", ("mine", "woods"))
        assert (file.crs, file.transform) == (unseen.sheet.rio.crs, unseen.sheet.rio.transform())
        chance = file.read(2, masked=True) * file.scales[1]
        woods = model.extract(unseen.sheet).query("label == 'woods'")
        burned = rasterio.features.rasterize(woods.geometry, file.shape, transform=file.transform)
    assert chance.mask[0, 0]
    assert metrics.pixel_scores(chance.filled(0) > model.threshold, burned).f1 > 0.98
    assert [path.name for path in tmp_path.iterdir()] == ["chance.tif"]


def test_scores_by_sheet(model, unseen):
    scores = accuracy.by_sheet(model, [(unseen.sheet, unseen.only("woods", "mine").areas)])
    assert list(scores) == ["dice", "iou", "precision", "recall", "specificity", "accuracy"]
    assert scores.loc["synthetic-4", "dice"] > 0.8


def test_the_sample_size_study(taught, unseen):
    halves = [(taught.sheet.isel(x=part), taught.only("woods").areas) for part in (slice(768), slice(768, None))]
    study = accuracy.sample_size_study(
        areas.train, halves, [(unseen.sheet, unseen.only("woods").areas)], repeats=1, steps=3
    )
    assert list(study.table["sheets"]) == [1, 2]
    assert study._repr_png_().startswith(b"\x89PNG")


def test_a_self_crossing_polygon_is_repaired_and_no_labels_are_refused(taught):
    bow_tie = gpd.GeoDataFrame(geometry=[shapely.Polygon([(200, 200), (400, 400), (400, 200), (200, 400)])])
    assert metrics.area_scores(bow_tie, gpd.GeoDataFrame(geometry=[shapely.box(200, 200, 400, 400)])).iou == 0.5
    assert areas.train([(taught.sheet, bow_tie)], steps=1).classes == ("area",)
    with pytest.raises(FeatureError, match="no label to learn from"):
        areas.train([(taught.sheet, bow_tie[:0])])
    with pytest.raises(FeatureError, match="no polygons"):
        areas.train([(taught.sheet, taught.truth)])


def test_the_published_network_has_the_published_size():
    with torch.device("meta"):
        network = UNet(UNetSettings(), 1)
    assert sum(weights.numel() for weights in network.parameters()) == 34_527_041
    assert sum(values.numel() for name, values in network.named_buffers() if "running" in name) == 13_696


def test_the_published_network_learns(taught, unseen):
    model = areas.train([(taught.sheet, taught.only("woods").areas)], SMALL_UNET.but(learning_rate=0.02), steps=60)
    truth = unseen.only("woods").areas
    assert metrics.area_scores(model.extract(unseen.sheet, within=truth.buffer(100)), truth).dice > 0.8


def test_chips_hold_out_whole_sheets_and_limit_the_absences():
    mine = gpd.GeoDataFrame(geometry=[shapely.box(100, 10, 150, 50)])
    examples = prepare_examples([(blank_sheet(640, 700 + extra), mine) for extra in range(3)], "mine")
    sampler = ChipSampler(examples, SMALL_UNET, None, 0)
    (held,) = {window.example for window in sampler.held_out}
    drawn = [sampler.draw() for _ in range(16)]
    assert len(sampler.held_out) == 2 + 6
    assert held not in {window.example for window in drawn}
    assert len({(window.example, ~window.transform @ (64, 64)) for window in drawn}) == 16


def test_no_chip_rim_reaches_the_result():
    def spoil_rim(chips):
        logits = torch.full((len(chips), 1, 128, 128), 99.0)
        logits[:, 0, 20:-20, 20:-20] = torch.logit(chips[:, 20:-20, 20:-20, 0] / 255)
        return logits

    image = torch.randint(1, 255, (208, 144, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(predict_by_chips(spoil_rim, 128, 20, image)[0], image[..., 0] / 255, atol=1e-5)


def test_the_rate_drops_after_a_plateau():
    schedule = Optimization(1, 0, patience=5)
    assert [schedule.rate(0, [0.1, 0.5, *np.zeros(waited)]) for waited in (5, 6, 12)] == pytest.approx([1, 0.1, 0.01])


def test_only_polygons_that_the_sheet_lacks_are_left_out(taught):
    guide = taught.only("woods", "mine").area_guide
    printed = guide.intersection(taught.only("woods", "mine").areas.union_all()).area > guide.area / 2
    incomplete, complete = prepare_examples([(taught.sheet, guide), (taught.sheet, guide, taught.face)], "area")
    kept = [len(example.shapes) for example in without_unprinted([incomplete, complete])]
    assert kept == [printed.sum(), len(guide)] != [len(guide)] * 2
