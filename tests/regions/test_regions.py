import json

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from PIL import Image

import mapkit
from mapkit import metrics, regions
from mapkit.errors import FeatureError, TableError
from mapkit.regions.atlas import Atlas
from mapkit.sheets.opening import sheet_from_array
from mapkit.widgets import SeedLabeler
from tests.helpers import noise, picture

HEADER = "path_img_file,box_x,box_y,width,height,label\n"


def page(size, ring, seed):
    """A ring of some diameter around a triangle a third as large, among rectangles."""
    rng, image = np.random.default_rng(seed), np.full((size, size, 3), 255, np.uint8)
    for corner in rng.integers(size, size=(6, 2)):
        cv2.rectangle(
            image, corner.tolist(), (corner + rng.integers(10, size // 4, 2)).tolist(), (150, 170, 200), cv2.FILLED
        )
    x, y = rng.integers(ring // 2, size - ring // 2, 2).tolist()
    half = ring // 6
    cv2.circle(image, (x, y), ring // 2, (90, 140, 90), cv2.FILLED)
    cv2.fillPoly(image, [np.array([(x - half, y + half), (x + half, y + half), (x, y - half)])], (240, 220, 120))
    sheet = sheet_from_array(image, f"page-{seed}")
    boxes = shapely.envelope(shapely.buffer(shapely.Point(x, y), [ring / 2, half]))
    return sheet, gpd.GeoDataFrame({"label": ["nation", "province"]}, geometry=boxes)


@pytest.fixture(scope="module")
def finder():
    return regions.train([page(240, 60 + 8 * seed, seed) for seed in range(12)], steps=450)


@pytest.fixture
def folder(tmp_path):
    for name in ("a.png", "maps/é b.JPG", "none.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(noise(40, 60, len(name))).save(tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(("size", "ring"), [(300, 48), (700, 200), (900, 800), (3000, 1200)])
def test_nested_regions_are_found_at_every_size(finder, size, ring):
    sheet, truth = page(size, ring, 99)
    assert metrics.object_scores(finder.extract(sheet), truth).f1 == 1


def test_a_slice_and_within_keep_the_pictures_coordinates(finder):
    sheet, truth = page(700, 150, 98)
    found = finder.extract(sheet.isel(x=slice(9, None)), within=truth.geometry[0].buffer(40))
    assert metrics.object_scores(found, truth).f1 == 1


def test_a_folder_goes_to_one_table_past_a_broken_picture(finder, tmp_path):
    sheet, truth = page(400, 120, 97)
    Image.fromarray(picture(sheet)).save(tmp_path / "good.png")
    Image.new("P", (5, 1)).save(tmp_path / "tiny.gif")
    (tmp_path / "bad.jpg").write_text("not a picture")
    finder.save(tmp_path / "model.safetensors")
    table = mapkit.load_model(tmp_path / "model.safetensors").extract_folder(tmp_path)

    assert metrics.scores_by_class(table, truth)["f1"].to_dict() == {"nation": 1, "province": 1, "all": 1}
    assert [("bad.jpg" in cause) for cause in table["error"].dropna()] == [True]
    assert set(table["sheet"].dropna()) == {mapkit.open_sheet(tmp_path / "good.png").attrs["scan"]}
    regions.write_boxes(table, tmp_path / "hits.csv")
    assert metrics.object_scores(regions.read_boxes(tmp_path / "hits.csv"), table, iou=0.99).f1 == 1
    assert sum(len(axes.images) for axes in mapkit.plots.contact_sheet(table).axes) == 2
    assert mapkit.charts.box_sizes(table)._repr_png_()


@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_boxes_survive_both_formats(folder, suffix):
    (folder / "in.csv").write_text(
        "No.;Path_Img_File;BOX_X;box_y;Width;Height;Label\n"
        "1;a.png;1,5;2;10;20;'=Tibet\n2;maps\\é b.JPG;0;0;60;40;x\n3;none.png\n",
        "utf-8",
    )
    boxes = regions.read_boxes(folder / "in.csv")
    assert (boxes.geometry[0].bounds, boxes["label"][0]) == ((1.5, 2, 11.5, 22), "=Tibet")
    regions.write_boxes(boxes, written := folder / f"out/boxes.{suffix}")
    pd.testing.assert_frame_equal(
        regions.read_boxes(written).drop(columns="path_img_file"), boxes.drop(columns="path_img_file")
    )
    assert [len(rows) for _, rows in regions.examples(written, negatives=folder)] == [1, 1, 0]
    if suffix == "csv":
        assert "../a.png,1.5,2.0,10.0,20.0,'=Tibet" in written.read_text("utf-8")
    else:
        assert json.loads(written.read_text("utf-8"))["annotations"][0]["bbox"] == [1.5, 2, 10, 20]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.png,55,0,10,10,x", "outside a.png"),
        ("a.png,5,5,0,10,x", "no size"),
        ("gone.png,5,5,5,5,x", "does not exist"),
        ("a.png,5,5,5,5,", "no label"),
    ],
)
def test_a_bad_row_is_named(folder, row, cause):
    (folder / "boxes.csv").write_text(f"{HEADER}a.png,1,1,5,5,x\n{row}\n")
    with pytest.raises(TableError, match=f"row 3: .*{cause}"):
        regions.read_boxes(folder / "boxes.csv")


def test_boxes_drawn_in_the_labeler_train(folder):
    labeler = SeedLabeler(folder, "island", folder / "drawn.gpkg")
    labeler.press("b")
    for corner in ((5, 5), (30, 30)):
        labeler.view.on_pointer("click", shapely.Point(corner))
    assert regions.train(labeler.examples, steps=1).classes == ("island",)


def test_rendered_boxes_fit_what_is_drawn(monkeypatch):
    monkeypatch.setattr("mapkit.regions.rendering._clutter", lambda *_: None)
    world = gpd.GeoDataFrame({"NAME": ["Isle"]}, geometry=[shapely.Point(178, -40).buffer(3)], crs=4326)
    fits = []
    for sheet, boxes in regions.render(world, "isle", count=30):
        image = picture(sheet).astype(int)
        rows, columns = np.nonzero(np.abs(image - np.median(image, axis=(0, 1))).max(axis=2) > 12)
        if len(rows) and len(boxes):
            fits.append(
                np.abs(boxes.total_bounds - (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)).max()
            )
    assert np.median(fits) < 3  # with the width of the border


def test_a_regions_box_leaves_out_far_territories_and_names_are_checked():
    parts = [shapely.box(0, 40, 10, 50), shapely.box(11, 40, 13, 42), shapely.box(-55, 2, -51, 6)]
    world = gpd.GeoDataFrame(
        {"owner": ["Gallia"] * 2, "name": ["Gallia", "Far Isle"]},
        geometry=[shapely.MultiPolygon(parts), shapely.box(0, 0, 9, 9)],
        crs=4326,
    )
    atlas = Atlas.of(world, ["gallia"], None)
    assert shapely.total_bounds(shapely.box(*atlas.bounds[atlas.regions["gallia"]].T)).tolist() == [0, 40, 13, 50]
    with pytest.raises(FeatureError, match="Did you mean Gallia"):
        regions.render(world, "Galia")


@pytest.mark.parametrize(("cascade", "members"), [(True, 2), (False, 1)])
def test_both_published_strategies_train_and_save(tmp_path, cascade, members):
    preset = regions.PRESETS["paper"].but(backbone="resnet18", pretrained=False, side=128, cascade=cascade, batch=2)
    model = regions.train([page(240, 100, 0)], preset, steps=2)
    model.save(tmp_path / "model.safetensors")
    loaded = mapkit.load_model(tmp_path / "model.safetensors")
    assert [type(member).__name__ for member in loaded.network.members] == ["RetinaNet"] * members
    for member in loaded.network.members:
        member.head.classification_head.cls_logits.bias.data.fill_(3)
    assert set(loaded.extract(page(240, 100, 1)[0])["label"]) == {"nation", "province"}
