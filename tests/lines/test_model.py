import cv2
import numpy as np
import pytest
import shapely
import torch
from affine import Affine
from distributed import Client
from PIL import Image

from mapkit import MapkitError, load_model, metrics, open_sheet
from mapkit.features.network import Network
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import blank_sheet, picture

METERS = 2  # a pixel of the unseen sheet
COLUMNS = ["id", "label", "confidence", "sheet", "model", "length_m", "geometry"]


@pytest.fixture(scope="module")
def found(model, unseen):
    return model.extract(unseen.sheet)


def agreement(first, second, pixels=3):
    return min(
        metrics.correctness(first, second, pixels * METERS), metrics.completeness(first, second, pixels * METERS)
    )


@pytest.mark.parametrize("label", ["stream", "railroad"])
def test_it_traces_an_unseen_sheet(found, unseen, label):
    own, truth = found[found["label"] == label], unseen.only(label).truth
    scores = metrics.line_scores(own, truth, 7 * METERS, 50 * METERS)
    assert min(scores.correctness, scores.completeness) > 0.85 and scores.apls > 0.55, scores
    assert metrics.correctness(own, truth, 2 * METERS) > 0.9 * scores.correctness


def test_the_result_columns(found, model, unseen):
    assert (list(found.columns), found.crs) == (COLUMNS, unseen.truth.crs)
    assert found["id"].is_unique and found["confidence"].between(0, 1).all()
    assert set(found["model"]) == {model.name} and set(found.geom_type) == {"LineString"}
    assert found["length_m"].to_numpy() == pytest.approx(found.length, rel=1e-3)


def test_lines_run_from_junction_to_junction_and_classes_never_join(found):
    network = Network.from_lines(found.geometry.to_numpy())
    assert len(network.chains()) == len(found) and (network.degrees > 2).any()
    ends_by_class = [
        set(network.edges[found["label"].to_numpy()[network.source] == name].ravel()) for name in ("stream", "railroad")
    ]
    assert not set.intersection(*ends_by_class)


def test_an_inset_in_the_collar_is_left_out_unless_asked_for(model, taught):
    streams, scan = taught.only("stream").truth, picture(taught.sheet).copy()
    x, y = np.array(streams.geometry[streams.length.idxmax()].interpolate(0.5, normalized=True).coords[0], int)
    scan[-100:-10, 200:380] = scan[y - 45 : y + 45, x - 90 : x + 90]
    sheet = sheet_from_array(scan, "inset")
    assert model.extract(sheet).within(taught.face.buffer(2)).all()
    assert model.extract(sheet, within=Frame.of(sheet).box).disjoint(taught.face).any()


def test_within_in_another_crs(found, model, unseen):
    circle = unseen.truth.iloc[:1].set_geometry([unseen.face.centroid.buffer(700)], crs=unseen.truth.crs)
    inside = model.extract(unseen.sheet, within=circle.to_crs(4326))
    assert agreement(inside, found.clip(circle)) > 0.97


def test_moving_the_block_edges_changes_little(found, model, unseen):
    part = model.extract(unseen.sheet.isel(x=slice(77, None), y=slice(53, None)), within=unseen.face)
    assert agreement(part, found, pixels=0.3) > 0.97
    assert metrics.apls(part, found, 7 * METERS, 50 * METERS) > 0.85


@pytest.mark.parametrize("zoom", [2, 0.75])
def test_a_scan_at_another_resolution_is_resampled(found, model, unseen, zoom):
    scan = cv2.resize(picture(unseen.sheet), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    frame = Frame.of(unseen.sheet)
    sheet = sheet_from_array(scan, "rescanned", frame.transform @ Affine.scale(1 / zoom), frame.crs, dpi=300 * zoom)
    assert agreement(model.extract(sheet), found) > 0.88


@pytest.mark.parametrize("size", [(1, 1), (30, 500), (1100, 1030)])
def test_a_blank_sheet_gives_an_empty_result(model, size):
    nothing = model.extract(blank_sheet(*size))
    assert nothing.empty and list(nothing.columns) == [name for name in COLUMNS if name != "length_m"]


def test_a_sheet_smaller_than_a_window(model, taught):
    truth = taught.only("railroad").truth
    x, y = np.array(truth.geometry[truth.length.idxmax()].interpolate(0.5, normalized=True).coords[0], int)
    small = model.extract(taught.sheet.isel(x=slice(x - 45, x + 45), y=slice(y - 40, y + 40)))
    assert metrics.completeness(small, truth.clip((x - 45, y - 40, x + 45, y + 40)), 3) > 0.8


def test_a_saved_model_gives_the_same_result(found, model, unseen, tmp_path):
    model.save(tmp_path / "model.safetensors")
    assert load_model(tmp_path / "model.safetensors").extract(unseen.sheet).equals(found)


def test_worker_processes_give_the_same_result(model, unseen, tmp_path):
    Image.fromarray(picture(unseen.sheet)).save(tmp_path / "sheet.png", compress_level=1)
    sheet = open_sheet(tmp_path / "sheet.png")
    with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        remote = model.extract(sheet)
        assert client.run(lambda dask_worker: dask_worker.state.executed_count).popitem()[1] > 4
    assert metrics.apls(remote, model.extract(sheet), snap=1) > 0.99


def test_extraction_leaves_torchs_threads_alone(model, unseen):
    before = torch.get_num_threads()
    model.extract(unseen.sheet)
    assert torch.get_num_threads() == before


def test_bad_input(model, unseen):
    with pytest.raises(MapkitError, match="open_sheet"):
        model.extract("sheet.tif")
    with pytest.raises(MapkitError, match="within misses"):
        model.extract(unseen.sheet, within=shapely.box(0, 0, 9, 9))
    with pytest.raises(MapkitError, match="within covers no part"):
        model.extract(unseen.sheet, within=unseen.truth)
