"""Real clicks and keys. Screenshots are left in pytest's temporary folder."""

import io
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import numpy as np
import pytest
import shapely
from PIL import Image

import mapkit
from tests.browser.lab import KERNEL, jupyter_lab, until

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror='window.hacked=1'><b>bold</b> $x^2$"
SETUP = f"""
import geopandas as gpd, numpy as np, shapely, mapkit
from mapkit.sheets.opening import sheet_from_array
from mapkit.widgets import *
sample = mapkit.samples.topographic(5, 1024, georeferenced=False)
placed = mapkit.samples.topographic(5, 1024)
lines = [[(200, 300), (500, 300)], [(508, 300), (800, 300)], [(200, 600), (800, 600)], [(300, 750), (700, 750)]]
found = gpd.GeoDataFrame(
    {{"label": "road", "confidence": [0.99, 0.98, 0.3, 0.6], "name": ["a", "b", {MARKUP!r}, "d"]}},
    geometry=[shapely.LineString(line) for line in lines],
)
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with jupyter_lab(tmp_path_factory.mktemp("lab")) as lab:
        lab.execute(SETUP)
        yield lab


@pytest.fixture(autouse=True)
def nothing_leaves_the_machine_and_no_markup_runs(lab):
    yield
    assert not lab.refused
    assert lab.page.evaluate("window.hacked") is None


def pixel(lab, x, y):
    return Image.open(io.BytesIO(lab.page.screenshot())).convert("RGB").getpixel((round(x), round(y)))


def test_show_lists_attributes_and_switches_layers(lab):
    lab.show(f"w = mapkit.show(sample.sheet, {{{MARKUP!r}: found}}, sample.areas); w")
    spot = lab.on_screen(400, 600)
    assert min(pixel(lab, spot[0], spot[1] + step)[1] for step in (-1, 0)) < 90  # magenta has little green

    lab.click((400, 600))
    lab.screenshot("show")
    assert lab.text().count(MARKUP) == 3  # in the legend, as the title, and as a value

    lab.click((60, 60))
    lab.page.locator(".mapkit-side input[type=checkbox]").first.click()
    lab.settle()
    assert min(pixel(lab, spot[0], spot[1] + step)[1] for step in (-1, 0)) > 120


def test_show_goes_down_to_single_pixels(lab):
    lab.execute("image = np.full((5000, 6000, 3), 255, np.uint8); image[2500, 3000] = 200, 0, 0")
    lab.show("w = mapkit.show(sheet_from_array(image, 'big')); w")
    lab.press(*"+" * 10)
    lab.page.mouse.move(600, 500)
    lab.page.mouse.down()
    lab.page.mouse.move(400, 420, steps=4)
    lab.page.mouse.up()
    lab.settle()
    assert pixel(lab, *lab.on_screen(3000.5, 2500.5)) == pytest.approx((200, 0, 0), abs=6)
    assert pixel(lab, *lab.on_screen(3001.5, 2500.5)) == pytest.approx((255, 255, 255), abs=6)


def test_seed_labeler_draws_every_shape(lab):
    lab.show(f"w = SeedLabeler(sample.sheet, ['fault', {MARKUP!r}], 'seeds.gpkg'); w")
    lab.press("b")
    lab.click((200, 200), (260, 240))
    lab.press("2", "p")
    lab.click((300, 300))
    lab.press("1", "g")
    lab.click((400, 200), (500, 200), (450, 300), double_last=True)
    lab.button("Labeled area")
    lab.click((150, 150), (850, 150), (850, 850), (150, 850))
    lab.press("Enter", "l")
    true_line = shapely.from_wkt(lab.value("max(sample.only('railroad').truth.geometry, key=shapely.length).wkt"))
    clicks = shapely.get_coordinates(true_line.simplify(8)) + np.array([3, -3])
    lab.click(*clicks, double_last=True)
    lab.screenshot("seeds")

    saved = mapkit.read_features(lab.folder / "seeds.gpkg", layer="features")
    assert saved[["drawn_as", "label"]].values.tolist() == [
        ["box", "fault"], ["point", MARKUP], ["polygon", "fault"], ["line", "fault"],
    ]  # fmt: skip
    assert saved.geometry[0].bounds == pytest.approx((200, 200, 260, 240), abs=3)
    assert saved.geometry[3].intersection(true_line.buffer(2)).length > 0.9 * true_line.length
    assert lab.value("float(w.labeled_area.area[0])") == pytest.approx(700**2, rel=0.02)

    lab.press("v")
    lab.click((230, 220))
    lab.press("Delete")
    assert lab.value("len(w.features)") == 3
    lab.press("Control+z", "Control+z", "Control+y")
    assert lab.value("list(w.features['drawn_as'])") == ["box", "point", "polygon", "line"]


def test_inspector_judges_and_corrects(lab):
    lab.show("w = LabelInspector(sample.sheet, found, 'review.gpkg', guide=sample.guide); w")
    assert lab.page.locator(".mapkit-side input[type=text]").nth(1).input_value() == MARKUP
    lab.screenshot("inspector")
    lab.press("r", "s", "0")
    lab.click((300, 300))
    lab.press("j")
    lab.click((700, 300))
    lab.press("f")
    lab.click((400, 750))
    lab.press("x")
    lab.click((500, 750))
    lab.page.get_by_label("Snap lines to the ink").click()
    lab.press("e")
    lab.click((340, 750), (400, 700), (460, 750), double_last=True)
    field = lab.page.locator(".mapkit-side input[type=text]").nth(1)
    field.click()
    field.fill("Old Road")
    field.press("Enter")
    lab.press("d")
    lab.click((400, 304), (400, 450), double_last=True)
    lab.screenshot("corrected")

    saved = mapkit.read_features(lab.folder / "review.gpkg").fillna("")
    assert saved[["name", "review"]].values.tolist() == [
        ["a", "accepted"], [MARKUP, "rejected"], ["Old Road", "accepted"], ["d", ""], ["", "accepted"],
    ]  # fmt: skip
    joined, _, reshaped, _, drawn = saved.geometry
    assert (joined.coords[0], joined.coords[-1]) == ((800, 300), (200, 300))
    assert drawn.coords[0] in joined.coords
    assert reshaped.bounds == pytest.approx((300, 700, 500, 750), abs=3)


def test_quick_keys_each_judge_one_feature_and_the_map_follows(lab):
    lab.show("w = LabelInspector(sample.sheet, sample.truth, 'quick.gpkg'); w")
    lab.press()
    for delay in (0, 30, 120, 240, 260, 280):
        lab.page.keyboard.press("a")
        lab.page.wait_for_timeout(delay)
    assert "6 accepted" in lab.text()
    middle = lab.value("w.review.rows.geometry[w.selected].envelope.centroid.coords[0]")
    box = lab.page.locator(".leaflet-container").bounding_box()
    assert lab.on_screen(*middle) == pytest.approx((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2), abs=4)


def test_slider_previews_a_bulk_decision(lab):
    lab.show("w = LabelInspector(sample.sheet, found, 'bulk.gpkg'); w")
    readout = lab.page.locator(".mapkit-side .widget-readout").first
    readout.fill("0.7")
    readout.press("Enter")
    assert "2 undecided are below 0.70" in lab.text()
    assert lab.value("int(w.features['review'].count())") == 0
    lab.button("Reject below")
    assert lab.value("list(w.features['review'].fillna(''))") == ["", "", "rejected", "rejected"]


def test_gallery_rejects_and_promotes_windows(lab):
    lab.execute("boxes = sample.symbols.assign(confidence=np.linspace(1, 0.5, len(sample.symbols)))")
    lab.run("w = SymbolGallery(sample.sheet, boxes); w")
    gallery = lab.page.locator(".mapkit-widget img")
    gallery.click(position={"x": 50, "y": 50})
    gallery.click(position={"x": 150, "y": 50}, modifiers=["Shift"])
    lab.screenshot("gallery")
    assert lab.value("list(w.features['review'].fillna(''))[-3:]") == ["", "accepted", "rejected"]
    assert lab.value("len(w.seeds)") == 2


def test_georeferencer_takes_clicked_and_typed_points(lab):
    lab.show("w = Georeferencer(sample.sheet, reference=placed.sheet, path='control.gpkg'); w")
    for spot in ((150, 150), (880, 160), (500, 880)):
        lab.click(spot)
        lab.click(spot, number=1)
    lon, lat = lab.value("gpd.GeoSeries([placed.face.centroid], crs=32610).to_crs(4326)[0].coords[0]")
    for name, value in {"x": 512, "y": 512, "lon": lon, "lat": lat}.items():
        lab.page.get_by_placeholder(name, exact=True).fill(str(value))
    lab.button("Add point")
    lab.screenshot("georeferencer")
    assert "RMS error" in lab.text()
    assert lab.value("len(w.control_points)") == 4
    corners = [lab.value(f"{name}.sheet.rio.transform() @ (1024, 1024)") for name in ("w", "placed")]
    assert corners[0] == pytest.approx(corners[1], abs=15)


@pytest.fixture
def tile_url():
    Image.new("RGB", (256, 256), (0, 90, 200)).save(tile := io.BytesIO(), "png")

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(tile.getvalue())

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png"
        server.shutdown()


def test_swipe_uncovers_the_basemap(lab, tile_url):
    lab.show(f"w = BasemapView(placed.sheet, placed.only('railroad').truth, basemap={{'url': {tile_url!r}}}); w")
    lab.page.wait_for_timeout(400)  # tiles fade in
    lab.screenshot("basemap")
    box = lab.page.locator(".leaflet-container").bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def is_blue(offset):
        return np.median([pixel(lab, middle[0] + offset, middle[1] + step)[0] for step in (-40, 0, 40)]) < 30

    assert (is_blue(-60), is_blue(60)) == (False, True)
    slider = lab.page.locator(".mapkit-widget .slider").first.bounding_box()
    lab.page.mouse.click(slider["x"] + 0.95 * slider["width"], slider["y"] + 2)
    lab.settle()
    assert not is_blue(60)


def test_georeferencer_takes_clicks_on_a_web_map(lab, tile_url):
    lab.show(f"w = Georeferencer(sample.sheet, reference={{'url': {tile_url!r}}}, path='web.gpkg'); w")
    lab.click((150, 150))
    lab.page.locator(".leaflet-container").nth(1).click()
    assert lab.value("w.control_points[['lon', 'lat']].values[0].tolist()") == pytest.approx([0, 30], abs=1)


def test_the_3d_view_draws_offline_and_turns(lab):
    lab.run(
        "old, new = (mapkit.samples.sanborn(5, 700, edition=edition) for edition in (0, 3))\n"
        "mapkit.buildings.Scene(old.parts, mapkit.compare(old.buildings, new.buildings))"
    )
    canvas = lab.page.frame_locator(".jp-OutputArea iframe").locator("canvas")

    def view():
        return np.asarray(Image.open(io.BytesIO(canvas.screenshot())).convert("RGB")).astype(int)

    until(lambda: (view() @ (1, -1, 0) > 60).mean() > 1e-3)  # brick, and what was lost
    lab.screenshot("3d")
    before, box = view(), canvas.bounding_box()
    lab.page.mouse.move(box["x"] + 400, box["y"] + 300)
    lab.page.mouse.down()
    lab.page.mouse.move(box["x"] + 600, box["y"] + 320, steps=3)
    lab.page.mouse.up()
    until(lambda: (view() != before).mean() > 0.05)


def test_a_killed_kernel_leaves_a_picture_and_resumes(lab):
    cell = "w = LabelInspector(sample.sheet, found, 'killed.gpkg'); w"
    lab.show(cell)
    lab.press("r", "s")
    still = lab.page.locator(".jp-RenderedImage img")
    assert not still.is_visible()
    selected = lab.value("int(w.selected)")
    lab.command("docmanager:save")
    outputs = nbformat.read(lab.folder / "test.ipynb", 4).cells[0].outputs
    assert "image/jpeg" in outputs[-1].data

    os.kill(lab.value("__import__('os').getpid()"), signal.SIGKILL)
    lab.page.wait_for_function(f"{KERNEL}.status !== 'idle'")
    lab.page.reload()
    lab.wait_for_kernel()
    still.wait_for()
    lab.screenshot("reopened")

    lab.execute(SETUP)
    lab.show(cell)
    assert lab.value("int(w.selected)") == selected
    assert "1 rejected" in lab.text()
    lab.press("Control+z")
    assert "0 rejected" in lab.text()
