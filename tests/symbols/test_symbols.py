import cv2
import geopandas as gpd
import numpy as np
import pytest
import shapely
import torch
from torch.distributions import Normal, kl_divergence

import mapkit
from mapkit import metrics, symbols
from mapkit.errors import CoordinateError, FeatureError
from mapkit.networks.tggm import TGGM, TGGMSettings
from mapkit.sheets.opening import sheet_from_array
from mapkit.symbols import clustering, published
from mapkit.widgets import SymbolGallery
from tests.helpers import blank_sheet, picture


def centers(boxes):
    return gpd.GeoDataFrame(geometry=boxes.centroid)


def grid(columns, rows, spacing=30, crs=None, origin=(0, 0)):
    x, y = np.mgrid[:columns, :rows].reshape(2, -1) * spacing + np.array(origin)[:, None]
    return gpd.GeoDataFrame(geometry=shapely.box(x - 8, y - 5, x + 8, y + 5), crs=crs)


def rings_and_crosses():
    """Rings on the left and crosses on the right, in one ink."""
    image, boxes = np.full((300, 480, 3), 240, np.uint8), grid(8, 5, 55, origin=(40, 40))
    for x, y in boxes.centroid.get_coordinates().to_numpy(int):
        if x < 240:
            cv2.circle(image, (x, y), 9, (30, 30, 30), 2, cv2.LINE_AA)
        else:
            cv2.drawMarker(image, (x, y), (30, 30, 30), cv2.MARKER_CROSS, 20, 2)
    labels = np.where(boxes.centroid.x < 240, "ring", "cross")
    return sheet_from_array(image, "marks"), gpd.GeoDataFrame(
        {"label": labels}, geometry=boxes.centroid.buffer(12).envelope
    )


@pytest.fixture(scope="module")
def collected(taught):
    return symbols.collect(taught.sheet, taught.symbols.iloc[[20]])


@pytest.fixture(scope="module")
def model(taught, collected):
    return symbols.train([(taught.sheet, symbols.with_negatives(collected, taught.only("stream").truth))], steps=500)


def test_one_seed_collects_the_tufts(collected, taught):
    assert metrics.object_scores(collected, taught.symbols).f1 > 0.9


def test_a_large_symbol_and_a_within(taught):
    marsh = taught.only("marsh").areas.geometry.iloc[0]
    left, top, right, bottom = np.array(marsh.buffer(40).bounds).astype(int)
    large = cv2.resize(picture(taught.sheet)[top:bottom, left:right], None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    truth = taught.symbols[taught.symbols.intersects(marsh)].translate(-left, -top).scale(4, 4, origin=(0, 0))
    half = shapely.box(0, 0, large.shape[1], len(large) / 2)
    found = symbols.collect(sheet_from_array(large, "large"), truth.iloc[truth.centroid.x.argmax()], within=half)
    wanted = truth[truth.centroid.within(half)]
    clear = wanted[~taught.symbols.intersects(taught.only("stream").truth.union_all())]  # a stream of their ink hides
    assert metrics.object_scores(found, centers(wanted)).precision == 1
    assert len(clear) > 5 and metrics.object_scores(found, centers(clear)).recall > 0.85


def test_a_seed_that_a_darker_line_touches(taught):
    seed = taught.symbols.geometry.iloc[10]
    left, top, _, bottom = np.array(seed.bounds).astype(int).tolist()
    image = cv2.line(picture(taught.sheet).copy(), (left + 1, top - 40), (left + 3, bottom + 40), (20, 20, 20), 3)
    found = symbols.collect(sheet_from_array(image, "crossed"), seed)
    assert metrics.object_scores(found, centers(taught.symbols)).f1 > 0.9


def test_small_tufts_are_told_from_ditches_on_a_dithered_tint():
    rng, blue, truth = np.random.default_rng(0), (40, 160, 180), grid(9, 6, 40, origin=(30, 20))
    image = np.where(rng.random((260, 400, 1)) < 0.12, 255, (205, 228, 165)).astype(np.uint8)
    for x, y in truth.centroid.get_coordinates().to_numpy(int).tolist():
        image[y + 2, x - 6 : x + 7] = image[y - 2 : y + 2, x] = image[y : y + 2, [x - 3, x + 3]] = blue
    image[40::40] = blue
    image[rng.random((260, 400)) < 0.2] = (205, 228, 165)  # the print is worn
    found = symbols.collect(sheet_from_array(image, "bog"), truth.iloc[[20]])
    assert metrics.object_scores(found, centers(truth)).f1 > 0.9


def test_each_class_of_seed_collects_its_own():
    sheet, truth = rings_and_crosses()
    assert metrics.object_scores(symbols.collect(sheet, truth.iloc[[0, -1]]), truth).f1 == 1


def test_the_published_form_separates_plain_symbols(monkeypatch):
    monkeypatch.setattr(published, "_MOST_STEPS", 200)
    monkeypatch.setattr(clustering, "_ROUNDS", 2)
    sheet, truth = rings_and_crosses()
    found = symbols.collect(sheet, truth.iloc[[0]], preset="paper")
    assert metrics.object_scores(found, centers(truth[truth["label"] == "ring"])).ap > 0.7


def test_the_bound_is_the_textbook_one():
    torch.manual_seed(0)
    network, windows = TGGM(TGGMSettings(hidden=8, latent=3), (1, 4, 4)), torch.rand(5, 1, 4, 4).round()
    label = torch.tensor([0.0, 1])
    posterior, prior = (
        Normal(both[..., :3], (both[..., 3:] / 2).exp())
        for both in (network.encoder(torch.cat([windows.flatten(1), label.expand(5, 2)], 1)), network.prior(label))
    )
    torch.manual_seed(1)
    pixel = Normal(network.decoder(posterior.rsample()).sigmoid(), 0.5**0.5)
    likelihood = (pixel.log_prob(windows.flatten(1)) - pixel.log_prob(pixel.mean)).sum(1)  # up to a constant
    torch.manual_seed(1)
    assert torch.allclose(network.bound(windows, 1), likelihood - kl_divergence(posterior, prior).sum(1), atol=1e-4)


@pytest.mark.parametrize(
    ("seeds", "error", "cause"),
    [
        ([], FeatureError, "no seeds"),
        (shapely.Point(50, 50), FeatureError, "no seeds"),
        (shapely.box(50, 50, 80, 70), FeatureError, "blank paper"),
        ([shapely.box(50, 50, 80, 70), shapely.box(900, 50, 930, 70)], CoordinateError, "lies off"),
        (shapely.box(50, 50, 51, 70), FeatureError, "sides must be"),
    ],
)
def test_bad_seeds_are_refused(seeds, error, cause):
    with pytest.raises(error, match=cause):
        symbols.collect(blank_sheet(), seeds)


def test_the_gallery_feeds_the_next_collection(tmp_path):
    sheet, truth = rings_and_crosses()
    seed = truth.iloc[[0]][["geometry"]]
    gallery = SymbolGallery(sheet, symbols.collect(sheet, seed), seed, path=tmp_path / "gallery.gpkg")
    gallery.mark(0, as_seed=False)
    gallery.mark(1, as_seed=True)
    gallery.collect_again()
    assert len(gallery.seeds) == 3
    assert gallery.features["review"].fillna("").value_counts().to_dict() == {"": 18, "accepted": 1, "rejected": 1}


def test_wetlands_on_another_sheet(model, tmp_path):
    unseen = mapkit.samples.topographic(22, 2048).only("marsh")
    model.save(tmp_path / "tufts.safetensors")
    boxes = mapkit.load_model(tmp_path / "tufts.safetensors").extract(unseen.sheet)
    assert metrics.object_scores(boxes, unseen.symbols).f1 > 0.9
    assert metrics.area_scores(symbols.outline(boxes), unseen.areas).iou > 0.85


def test_another_dpi_gives_boxes_of_the_same_ground(model, unseen):
    twice = cv2.resize(picture(unseen.sheet), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    transform = unseen.sheet.rio.transform()
    sheet = sheet_from_array(twice, "fine", transform @ transform.scale(0.5), unseen.sheet.rio.crs, dpi=600)
    assert metrics.object_scores(model.extract(sheet), unseen.symbols).f1 > 0.9


def test_no_symbols_give_no_polygons(model):
    polygons = symbols.outline(model.extract(blank_sheet()))
    assert (len(polygons), list(polygons)) == (
        0,
        ["id", "label", "confidence", "sheet", "model", "symbols", "geometry"],
    )


def test_the_published_classifier_runs_over_sliding_windows():
    sheet, truth = rings_and_crosses()
    model = symbols.train([(sheet, truth)], symbols.PRESETS["paper"].but(width=32, batch=2), steps=1)
    assert sum(isinstance(layer, torch.nn.Conv2d | torch.nn.Linear) for layer in model.network.modules()) == 16
    model.threshold = 0.01
    found = model.extract(sheet.isel(x=slice(100), y=slice(100)))
    assert len(found)
    assert (found.centroid.get_coordinates() % 20).to_numpy() == pytest.approx(10)


@pytest.mark.parametrize("crs", [None, 4326])
def test_an_outline_has_holes_but_not_for_one_lost_symbol(crs):
    boxes = grid(14, 12, crs=crs and 32610, origin=(500_000, 4_000_000))
    column, row = np.divmod(np.arange(len(boxes)), 12)
    boxes = boxes[~((column == 2) & (row == 2)) & ~((abs(column - 8) <= 2) & (abs(row - 6) <= 2))]
    polygons = symbols.outline(boxes.to_crs(crs) if crs else boxes)
    (polygon,) = (polygons.to_crs(32610) if crs else polygons).geometry
    assert len(polygon.interiors) == 1
    assert polygon.area == pytest.approx((14 * 12 - 25) * 30**2, rel=0.05)
    assert list(polygons["symbols"]) == [len(boxes)]


@pytest.mark.parametrize("count", [1, 2, 6])
def test_a_row_of_symbols_is_one_polygon(count):
    assert list(symbols.outline(grid(count, 1))["symbols"]) == [count]
