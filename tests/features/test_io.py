import geopandas as gpd
import pyogrio
import pytest

from mapkit import MapkitError, read_features, write_features
from tests.helpers import layer

LINES = [(500_000, 4_000_000), (500_100, 4_000_050)], [(500_100, 4_000_050), (500_200, 4_000_000)]


@pytest.mark.parametrize("suffix", [".gpkg", ".GPKG", ".geojson", ".shp"])
def test_round_trip(tmp_path, suffix):
    written = layer(*LINES, crs=32610, name=["Zürich", "=1+1"], on_map=[True, False])
    write_features(written, path := tmp_path / "new folder" / f"lines{suffix}")
    read = read_features(path).to_crs(32610)
    assert read[["name", "on_map"]].values.tolist() == [["Zürich", True], ["=1+1", False]]
    assert read.geom_equals_exact(written, 1e-3).all()
    assert not list(path.parent.glob(".*"))


@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_pixel_coordinates_stay_without_a_crs_even_over_a_file_that_had_one(tmp_path, suffix):
    write_features(layer(*LINES, crs=32610), path := tmp_path / f"a{suffix}")
    write_features(layer(LINES[0]), path)
    assert (read_features(path).crs, len(read_features(path))) == (None, 1)
    assert read_features(path, crs=26915).crs.to_epsg() == 26915


def test_a_column_named_fid_survives(tmp_path):
    write_features(layer(*LINES, FID=[7, 7], source_fid=[1, 2]), tmp_path / "a.gpkg")
    read = read_features(tmp_path / "a.gpkg")
    assert (read["source_source_FID"].tolist(), read["source_fid"].tolist()) == ([7, 7], [1, 2])


def test_writing_keeps_a_geopackages_other_layers(tmp_path):
    path = tmp_path / "project.gpkg"
    write_features(layer(*LINES), path, layer="roads")
    write_features(layer(*LINES), path, layer="rails")
    write_features(layer(LINES[0]), path, layer="rails")
    write_features(layer(LINES[0]), path)
    assert {name: len(read_features(path, layer=name)) for name, _ in pyogrio.list_layers(path)} == {
        "roads": 2,
        "rails": 1,
        "project": 1,
    }
    with pytest.raises(MapkitError, match=r"roads.*Choose one with layer="):
        read_features(path)


@pytest.mark.parametrize(
    ("name", "features", "cause"),
    [
        ("a.geojson", layer(*LINES), "no CRS"),
        ("a.shp", layer(*LINES, a_very_long_name=[1, 2]), "a_very_long_name"),
        ("a.shp", layer(*LINES, note=["x" * 300, ""]), "note"),
        ("a.gpkg", layer(*LINES, Name=[1, 2], NAME=[3, 4]), "Cannot write"),
    ],
)
def test_a_refused_write_leaves_the_old_file(tmp_path, name, features, cause):
    write_features(layer(*LINES, crs=32610), tmp_path / name)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(MapkitError, match=cause):
        write_features(features, tmp_path / name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_paths_that_cannot_be_written(tmp_path):
    (tmp_path / "file").write_text("")
    (tmp_path / "open.gpkg-wal").write_text("")
    write_features(layer(*LINES), tmp_path / "open.gpkg")
    for path, cause in {"file/a.gpkg": "Cannot write", "a.txt": "format", "open.gpkg": "another program"}.items():
        with pytest.raises(MapkitError, match=cause):
            write_features(layer(*LINES), tmp_path / path)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.shp", "a.dbf"])
def test_a_cut_off_file_is_refused(tmp_path, name):
    path = tmp_path / name.replace(".dbf", ".shp")
    write_features(layer(*LINES * 50, crs=32610, number=range(100)), path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[: (tmp_path / name).stat().st_size * 2 // 3])
    with pytest.raises(MapkitError, match=path.name):
        read_features(path)


def test_other_bad_files(tmp_path):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    (tmp_path / "words.gpkg").write_text("words")
    gpd.GeoDataFrame(layer(*LINES, crs=32610)).to_file(tmp_path / "utm.gpkg")
    causes = {
        "gone.shp": "does not exist",
        "table.csv": "no geometry",
        "words.gpkg": "not a whole",
        "utm.gpkg": "states",
    }
    for name, cause in causes.items():
        with pytest.raises(MapkitError, match=f"{name}.*{cause}"):
            read_features(tmp_path / name, crs=4326)


def test_a_geojson_in_meters_that_states_no_crs_is_not_taken_for_degrees(tmp_path):
    (tmp_path / "a.geojson").write_text(layer(*LINES).to_json())
    assert read_features(tmp_path / "a.geojson").crs is None
    assert read_features(tmp_path / "a.geojson", crs=32610).crs.to_epsg() == 32610


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("right", "wrong"), [('"Feature"', '"feature"'), ("500000.0", '"500000.0"')])
def test_a_malformed_geojson_feature_is_not_dropped_unnoticed(tmp_path, right, wrong):
    (tmp_path / "a.geojson").write_text(layer(*LINES).to_json().replace(right, wrong, 1))
    with pytest.raises(MapkitError, match="1 of its features"):
        read_features(tmp_path / "a.geojson")
