import io
import json
import zipfile

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
from PIL import Image

import mapkit
from mapkit import sources
from mapkit.errors import RefusalError, SourceError
from mapkit.sources import fetching
from mapkit.widgets import BasemapView
from tests.georeferencing.test_placing import TRUE, points_of
from tests.helpers import noise, write_tiff
from tests.test_docs import ROOT, run_samples

BODY = bytes(range(256)) * 100
PLACE = (-105.1, 40.0, -105.0, 40.1)


def jpeg(height, width):
    Image.fromarray(noise(height, width)).save(buffer := io.BytesIO(), "jpeg")
    return buffer.getvalue()


def fetch(archive, tmp_path):
    return fetching.fetch(f"{archive.url}/file", tmp_path / "file", lambda path: None).read_bytes()


def test_a_download_retries_resumes_and_is_kept(archive, tmp_path):
    archive.pages["/file"], archive.faults = BODY, [503, "cut"]
    assert fetch(archive, tmp_path) == fetch(archive, tmp_path) == BODY
    assert [headers.get("Range") for _, headers, _ in archive.calls] == [None, None, "bytes=2559-"]


@pytest.mark.parametrize("later", [BODY, BODY[::-1]], ids=["same", "changed"])
def test_a_later_run_resumes_unless_the_file_has_changed(archive, tmp_path, later):
    archive.pages["/file"], archive.faults = BODY, ["cut"] * 3
    with pytest.raises(SourceError, match="rerun will resume"):
        fetch(archive, tmp_path)
    assert not (tmp_path / "file").exists()
    archive.pages["/file"] = later
    assert fetch(archive, tmp_path) == later


@pytest.mark.parametrize("status", [403, 429])
def test_a_block_is_reported_and_not_tried_again(archive, status):
    archive.faults = [status]
    with pytest.raises(RefusalError, match=str(status)):
        sources.download(gpd.pd.DataFrame({"url": [f"{archive.url}/a.jpg", f"{archive.url}/b.jpg"]}))
    assert len(archive.calls) == 1


def test_scans_of_one_name_are_kept_apart(archive, tmp_path):
    archive.pages["/1893/p1.jpg"], archive.pages["/1912/p1.jpg"] = jpeg(40, 60), jpeg(50, 70)
    table = sources.download(gpd.pd.DataFrame({"url": [archive.url + page for page in archive.pages]}), tmp_path)
    assert [mapkit.open_sheet(path).shape for path in table["sheet_path"]] == [(3, 40, 60), (3, 50, 70)]


def test_calls_to_a_site_are_spaced(archive, monkeypatch):
    monkeypatch.setattr(fetching, "PAUSES", {"127.0.0.1": 0.3})
    archive.pages["/a"] = archive.pages["/b"] = {}
    for page in "ab":
        fetching.fetch_json(f"{archive.url}/{page}")
    assert archive.calls[1][2] - archive.calls[0][2] > 0.2


@pytest.fixture
def crs(archive, tmp_path):
    """Stocks the archive with an inventory and one sheet, and gives that one's CRS."""
    rows = [
        f"1,Niwot,24000,1950,1957,-105.125,-105,40.125,40,{archive.url}/CO_Niwot%20A_1950.tif",
        f"2,NA,62500,1904,,-105.25,-105,40.25,40,{archive.url}/gone.tif",
        "3,Plain,24000,1950,1950,-105.125,-105,40.125,40,Unregistered",
        f"4,Neighbor,24000,1950,1950,-105,-104.875,40.125,40,{archive.url}/4.tif",
    ]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as members:
        header = "scan_id,map_name,map_scale,date_on_map,imprint_year,westbc,eastbc,northbc,southbc,geotiff_url"
        members.writestr("historicaltopo.csv", "\n".join([header, *rows]))
    crs = "+proj=poly +lat_0=40 +lon_0=-105.0625 +datum=NAD27"
    quad = write_tiff(
        tmp_path / "quad.tif", noise(800, 700), crs=crs, transform=rasterio.Affine(20, 0, -7000, 0, -20, 15_000)
    )
    archive.pages |= {"/inventory": buffer.getvalue(), "/CO_Niwot%20A_1950.tif": quad.read_bytes()}
    return crs


def test_the_manuals_sample_runs(archive, crs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.pages["/hydrography/6/query"] = {"features": []}
    assert run_samples(ROOT / "docs/archives.md")
    assert len(list(tmp_path.glob("scans/*.tif"))) == 1


def test_usgs_sheets_are_found_shown_and_keep_their_record(archive, crs, tmp_path):
    found = sources.usgs_sheets(PLACE)
    assert list(found["title"]) == ["NA", "Niwot"]
    assert list(sources.usgs_sheets((-105.05, 40.05), scale=24000, years=(1940, 1960))["scan_id"]) == [1]
    assert BasemapView(found).picture().min() < 100
    table = sources.download(found, tmp_path / "scans")
    assert "404" in table["error"][0]

    sheet = mapkit.open_sheet(table["sheet_path"][1])
    assert [sheet.attrs[name] for name in ("year", "imprint_year", "scale")] == [1950, 1957, 24000]
    face = gpd.GeoSeries([mapkit.find_face(sheet).buffer(60, join_style="mitre")], crs=crs).to_crs(4267)
    assert face.total_bounds == pytest.approx([-105.125, 40, -105, 40.125], abs=3e-5)
    assert [path for path, *_ in archive.calls].count("/inventory") == 1


@pytest.mark.parametrize("flag", [{"exceededTransferLimit": True}, {"properties": {"exceededTransferLimit": True}}])
def test_a_guide_is_read_through_short_pages(archive, flag):
    line = {"type": "LineString", "coordinates": [[-105.05, 40], [-105.05, 40.1]]}

    def page(query):
        numbers = range(7)[int(query["resultOffset"]) :][:3]
        return {"features": [{"geometry": line, "properties": {"n": n}} for n in numbers]} | (
            flag if 6 not in numbers else {}
        )

    archive.pages["/hydrography/6/query"] = page
    guide = sources.usgs_guide(PLACE, "stream")
    assert (list(guide["n"]), set(guide["label"]), guide.crs) == (list(range(7)), {"stream"}, 4326)


@pytest.mark.parametrize(
    ("fetcher", "path", "bad", "good"),
    [
        (sources.usgs_guide, "/transportation/38/query", {"error": {"code": 500}}, {"features": []}),
        (sources.usgs_guide, "/transportation/38/query", b"<html>busy</html>", {"features": []}),
        (sources.osm_guide, "/overpass", {"elements": [], "remark": "runtime error: timed out"}, {"elements": []}),
    ],
)
def test_an_error_with_status_200_is_raised_and_not_cached(archive, fetcher, path, bad, good):
    archive.pages[path] = bad
    with pytest.raises(SourceError):
        fetcher(PLACE, "railroad")
    archive.pages[path] = good
    assert fetcher(PLACE, "railroad").empty


def test_an_openstreetmap_lake_is_built_from_its_ways(archive):
    def way(*points):
        return {"type": "way", "geometry": [{"lon": lon, "lat": lat} for lon, lat in points]}

    members = [way((0, 0), (4, 0), (4, 4)), way((0, 0), (0, 4), (4, 4)), way((1, 1), (2, 1), (2, 2), (1, 2), (1, 1))]
    archive.pages["/overpass"] = {
        "elements": [{"type": "relation", "id": 5, "tags": {"natural": "water"}, "members": members}]
    }
    assert shapely.area(sources.osm_guide(PLACE, "lake").geometry[0]) == 15


def test_both_versions_of_a_manifest(archive, tmp_path):
    service = f"{archive.url}/iiif/town:0001"
    second = {"sequences": [{"canvases": [{"label": "p1", "images": [{"resource": {"service": {"@id": service}}}]}]}]}
    body = {"service": [{"id": service, "type": "ImageService3"}]}
    archive.pages["/manifest"] = {"items": [{"label": {"none": ["p1"]}, "items": [{"items": [{"body": body}]}]}]}
    archive.pages["/iiif/town:0001/full/full/0/default.jpg"] = jpeg(40, 60)
    (tmp_path / "saved.json").write_text(json.dumps(second))

    assert sources.iiif_scans(f"{archive.url}/manifest").values.tolist() == [
        ["p1", f"{service}/full/max/0/default.jpg"]
    ]
    sheet = sources.open_sheet(sources.iiif_scans(tmp_path / "saved.json").iloc[0])
    assert (sheet.shape, sheet.name[:9], sheet.attrs["title"]) == ((3, 40, 60), "town_0001", "p1")


@pytest.mark.parametrize("count", [2, 4])
def test_a_panel_is_placed_on_a_larger_copy_of_its_scan(archive, tmp_path, count):
    def annotation(points):
        features = [
            {"properties": {"resourceCoords": [x, y]}, "geometry": {"coordinates": [lon, lat]}}
            for x, y, lon, lat in points.values
        ]
        source = {"id": f"{archive.url}/page/info.json", "type": "ImageService2", "width": 400, "height": 300}
        selector = {"value": '<svg width="400"><polygon points="100,100 200,100 200,200 100,200" /></svg>'}
        return {"label": "inset", "target": {"source": source, "selector": selector}, "body": {"features": features}}

    (path := tmp_path / "volume.json").write_text(
        json.dumps({"items": [annotation(points_of()[:n]) for n in (count, 1)]})
    )
    archive.pages["/page/full/full/0/default.jpg"] = jpeg(600, 800)
    panels = sources.iiif_panels(path)
    assert "Too few" in panels["error"][1]

    ground = mapkit.find_face(sources.open_sheet(panels.iloc[0]))
    assert np.array(ground.centroid.coords[0]) == pytest.approx(TRUE @ (150, 150), abs=1e-3)
    assert ground.symmetric_difference(panels.to_crs(32616).geometry[0]).area < 0.01
