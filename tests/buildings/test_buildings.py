import io
import json
from importlib.resources import files

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
import trimesh
from PIL import Image
from shapely import affinity, box

import mapkit
from mapkit import buildings
from mapkit.buildings.findings import MARK_COLUMNS, Findings
from mapkit.buildings.outlines import regularized
from mapkit.buildings.parts import assemble
from mapkit.errors import CoordinateError, FeatureError, SheetError
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import blank_sheet, picture


@pytest.fixture(scope="module")
def reader():
    return buildings.default_model()


@pytest.fixture(scope="module")
def town():
    return mapkit.samples.sanborn(seed=2, size=1100, meters_per_pixel=0.13)


def repainted(sample, paint):
    frame = Frame.of(sample.sheet)
    return sheet_from_array(np.ascontiguousarray(paint(picture(sample.sheet))), "repainted", frame.transform, frame.crs)


def test_the_shipped_weights_are_small():
    assert len(files("mapkit.buildings").joinpath("default.safetensors").read_bytes()) < 3_000_000


@pytest.mark.parametrize(("scale", "size"), [(0.05, 2400), (0.13, 1100), (0.24, 700)])
def test_sheets_are_read_at_any_resolution_with_no_dpi(reader, scale, size):
    sample = mapkit.samples.sanborn(2, size, scale)
    scores = buildings.scores(reader.extract(repainted(sample, lambda image: image)), sample.buildings)
    assert scores.loc["all", "f1"] > 0.8
    assert scores.loc["frame", "f1"] > 0.75
    assert scores.loc["all", "use"] > 0.55
    assert scores.loc["all", "stories"] > 0.5


def test_parts_belong_to_their_buildings(reader, town):
    whole, parts = reader.extract(town.sheet), reader.extract(town.sheet, parts=True)
    assert len(parts) > 1.3 * len(whole)
    assert whole["id"].is_unique
    assert whole.is_valid.all()
    united = parts.dissolve("building_id").geometry[whole["id"]].to_numpy()
    assert np.median(shapely.area(shapely.intersection(united, whole.geometry.to_numpy())) / whole.area) > 0.95


def test_a_blotted_mark_gives_null_and_a_low_confidence(reader, town):
    frame, image, sharp = Frame.of(town.sheet), picture(town.sheet), reader.extract(town.sheet)
    chosen = sharp[sharp["stories"].notna()][::3]
    marks = town.marks[town.marks.intersects(chosen.union_all()) & (town.marks["label"] != "stable")]
    for left, top, right, bottom in shapely.bounds(frame.to_pixels(marks.geometry.to_numpy())).astype(int).clip(0):
        if right > left and bottom > top:
            image[top:bottom, left:right] = cv2.blur(image[top:bottom, left:right], (15, 15))
    smudged = repainted(town, lambda _: image)
    found, read = reader.extract(smudged), reader.marks(smudged)
    blotted = found[found.centroid.within(chosen.union_all())]
    assert read["confidence"][read.centroid.within(marks.union_all())].median() < 0.2
    assert blotted["stories"].isna().mean() > 0.3  # in the others a roof mark or a cross passes for a figure
    assert blotted["confidence"].median() <= 0.6 < chosen["confidence"].median()


def test_a_faded_sheet_is_read_like_a_fresh_one(reader, town):
    def fade(image):
        hue = image - image.mean(axis=2, keepdims=True)
        return (image - 0.6 * (hue - np.median(hue, axis=(0, 1)))).clip(0, 255).astype(np.uint8)

    assert buildings.scores(reader.extract(repainted(town, fade)), town.buildings).loc["frame", "f1"] > 0.75


@pytest.mark.parametrize("tone", [(1, 1, 1), (1, 0.92, 0.78)])
def test_a_sheet_with_no_color_is_refused(reader, town, tone):
    with pytest.raises(SheetError, match=r"no color.*areas\.train"):
        reader.extract(repainted(town, lambda image: (image.mean(axis=2, keepdims=True) * tone).astype(np.uint8)))


def test_blank_paper_gives_an_empty_result_with_its_columns(reader):
    assert list(reader.extract(blank_sheet(), parts=True)) == [
        "id", "building_id", "label", "confidence", "sheet", "model", "material", "use", "stories", "geometry",
    ]  # fmt: skip


def rooms_of(*rooms):
    """Group (shape, material, compartment, marks) rooms, with figures 10 pixels tall and walls 3 wide."""
    table = pd.DataFrame([room[:3] for room in rooms], columns=["geometry", "material", "compartment"])
    table = table.assign(geometry=shapely.buffer(table["geometry"].to_numpy(), -1.5), confidence=1.0, crossed=0.0)
    marks = [(*room[0].centroid.coords[0], 8, 8, name, 1, 1) for room in rooms for name in room[3]]
    return assemble(Findings(table, pd.DataFrame(marks, columns=MARK_COLUMNS), 10, 3))


def test_shops_are_apart_and_share_out_their_gallery():
    shops = [(box(40 * number, 20, 40 * number + 40, 140), "brick", number, ["2", "store"]) for number in range(3)]
    parts = rooms_of(*shops, (box(0, 0, 120, 20), "frame", 3, []))
    areas = pd.Series(shapely.area(parts["geometry"].to_numpy())).groupby(parts["building"]).sum()
    assert list(areas) == pytest.approx([40 * 140] * 3, rel=0.03)


def test_a_house_is_one_with_its_wings_and_a_key_map_is_none():
    house = (box(0, 0, 60, 70), "frame", 0, ["1", "2", "dwelling"]), (box(60, 0, 130, 70), "frame", 1, ["1"])
    kitchen, block = (box(0, 70, 30, 100), "frame", 2, ["1", "other"]), (box(300, 0, 400, 100), "brick", 3, [])
    parts = rooms_of(*house, kitchen, block)
    assert (len(parts), parts["building"].nunique()) == (3, 1)
    assert parts[parts["main"]][["use", "stories"]].values.tolist() == [["dwelling", 2]]


def test_outlines_get_right_angles_and_circles_but_a_slant_is_kept():
    rng = np.random.default_rng(0)
    drawn = [
        affinity.rotate(box(0, 0, 80, 50) - box(50, 30, 80, 50), 27),
        shapely.Point(0, 0).buffer(30),
        affinity.skew(box(0, 0, 60, 90), 15),
    ]
    traced = shapely.transform(
        shapely.segmentize(np.array(drawn), 2), lambda points: points + 0.3 * np.sin(points * rng.uniform(1, 2))
    )
    ell, circle, slant = regularized(traced, figure=11)
    steps = np.diff(ell.exterior.coords, axis=0) @ (1, 1j)
    assert np.abs(np.angle(steps / np.roll(steps, 1), deg=True)) == pytest.approx([90] * 6, abs=0.5)
    assert np.ptp(shapely.distance(shapely.points(circle.exterior.coords), circle.centroid)) < 0.2
    assert slant.hausdorff_distance(drawn[2]) < 1.5


def test_color_samples_teach_an_odd_wash(reader, town, tmp_path):
    odd = repainted(town, lambda image: image)
    samples = town.parts.query("material == 'brick'").head(6)[["geometry"]].assign(label="adobe")
    buildings.train([(odd, samples)]).save(tmp_path / "model.safetensors")
    model = mapkit.load_model(tmp_path / "model.safetensors")
    others = town.parts.query("material == 'brick'")[6:][["geometry"]].assign(label="adobe")
    assert (
        buildings.color_scores(model, odd, others)["recall"]["adobe"]
        > 0.7
        > buildings.color_scores(reader, odd, others)["recall"]["adobe"]
    )


def test_fine_tuning_keeps_the_colors_that_were_taught(town):
    brick, frame = (town.parts[town.parts["material"] == name][["geometry"]] for name in ("brick", "frame"))
    first = buildings.train([(town.sheet, brick.head(6).assign(label="adobe"))])
    second = buildings.train([(town.sheet, frame.head(6).assign(label="frame"))], start=first)
    assert buildings.color_scores(second, town.sheet, brick[6:].assign(label="adobe"))["recall"]["adobe"] > 0.7


def test_corrected_buildings_and_marks_fine_tune_without_harm(reader, town):
    labels = pd.concat([reader.extract(town.sheet), town.marks.replace({"label": {"dwelling": "Dwg", "1.5": "1½"}})])
    model = buildings.train([(town.sheet, labels)], steps=10)
    assert model.name != reader.name
    assert buildings.scores(model.extract(town.sheet), town.buildings).loc["all", "f1"] > 0.75
    with pytest.raises(FeatureError, match="mean nothing"):
        buildings.train([(town.sheet, town.marks.assign(label="castle"))])


def test_the_published_method_finds_footprints_by_color():
    town = mapkit.samples.sanborn(2, 448, 0.2, georeferenced=False)
    paper = gpd.GeoDataFrame(
        {"label": "paper"}, range(30), geometry=shapely.points(np.random.default_rng(0).uniform(5, 440, (30, 2)))
    )
    ink = town.walls.head(40).assign(label="ink").set_geometry(town.walls.head(40).buffer(0.6))
    labels = pd.concat([town.parts, town.marks, paper[~paper.intersects(town.parts.union_all().buffer(3))], ink])
    preset = buildings.PRESETS["paper"].but(backbone="resnet18", pretrained=False, window=64)
    model = buildings.train([(town.sheet, labels)], preset, steps=1)
    model.threshold = 0.99  # the marks' detectors are untrained
    assert [type(member).__name__ for member in model.network.members] == ["MaskRCNN"] * 2
    scores = mapkit.metrics.area_scores(model.extract(town.sheet), town.buildings)
    assert scores.recall > 0.9
    assert scores.precision > 0.5  # by color alone, water is stone and a stain is frame


@pytest.fixture
def block():
    court = box(0, 0, 20, 10) - box(5, 3, 9, 7)
    columns = {"id": ["a", "b"], "stories": [2.5, None], "material": ["brick", None], "use": ["store", None]}
    return gpd.GeoDataFrame(
        columns, geometry=gpd.GeoSeries([court, box(30, 20, 36, 26)]).translate(500_000, 4_600_000), crs=32616
    )


@pytest.mark.parametrize("suffix", ["glb", "gltf"])
def test_the_3d_model_has_the_right_volume_and_north(block, tmp_path, suffix):
    buildings.Scene(block.to_crs(4326), story_height=4).save(path := tmp_path / f"town.{suffix}")
    meshes = [mesh for name, mesh in trimesh.load(path).geometry.items() if name != "ground"]
    # With outward faces, the floors at height 0 add nothing to the divergence theorem's sum.
    assert sum(np.linalg.det(mesh.triangles).sum() for mesh in meshes) / 6 == pytest.approx(184 * 10 + 36 * 4, rel=1e-3)
    low_roof = next(mesh for mesh in meshes if mesh.bounds[:, 1] == pytest.approx([4, 4]))
    assert low_roof.centroid == pytest.approx([15, 4, -10], abs=0.01)


def test_heights_lost_buildings_and_own_facades(block, tmp_path):
    Image.new("RGB", (8, 8), (1, 2, 3)).save(tmp_path / "wall.png")
    changes = mapkit.compare(block, block[1:], new_area=block.union_all().envelope)
    scene = buildings.Scene(block, changes, facades={("brick", "store"): tmp_path / "wall.png"})
    scene.save(tmp_path / "town.gpkg")
    assert mapkit.read_features(tmp_path / "town.gpkg")[["height_m", "change"]].values.tolist() == [
        [8, "removed"],
        [3.2, "kept"],
    ]
    looks = [
        mesh.visual.material
        for name, mesh in trimesh.load(io.BytesIO(scene.mesh.export(file_type="glb")), "glb").geometry.items()
        if "walls" in name
    ]
    assert {
        (look.baseColorTexture.getpixel((0, 0)) == (1, 2, 3), look.baseColorFactor is not None) for look in looks
    } == {(True, True), (False, False)}
    assert json.dumps(scene._repr_html_()).count("<iframe") == 1


def test_3d_in_pixels_asks_for_a_scale(block):
    pixels = block.set_crs(None, allow_override=True)
    with pytest.raises(CoordinateError, match=r"control points.*meters_per_pixel"):
        buildings.Scene(pixels)
    assert buildings.Scene(pixels, meters_per_pixel=0.5).mesh.extents[0] == pytest.approx(18 + 20)
