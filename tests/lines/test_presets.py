"""The published presets, cut down to size, through the public calls."""

import numpy as np
import pytest
import torch

from mapkit import MapkitError, lines, load_model, metrics
from mapkit.networks.one_stage import Tokens
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import blank_sheet, layer

SMALL = {"pretrained": False, "window": 64, "batch": 4}
PAPER = lines.PRESETS["paper"].but(**SMALL, backbone="test_resnet", width=32, hidden=32, heads=4, layers=1, tokens=8)
DEEPLAB = lines.PRESETS["deeplab"].but(**SMALL, backbone="resnet10t", channels=32, learning_rate=1e-2)


@pytest.mark.parametrize("preset", [PAPER, DEEPLAB], ids=["paper", "deeplab"])
def test_train_save_load_and_extract(taught, preset, tmp_path):
    model = lines.train([(taught.sheet, taught.only("stream", "road").truth)], preset=preset, steps=5)
    model.save(tmp_path / "model.safetensors")
    loaded = load_model(tmp_path / "model.safetensors")
    assert (loaded.name, loaded.preset, loaded.classes) == (model.name, preset, ("road", "stream"))
    assert list(loaded.extract(blank_sheet(20, 150)).columns) == [
        "id",
        "label",
        "confidence",
        "sheet",
        "model",
        "geometry",
    ]
    with pytest.raises(MapkitError, match="unlike this preset"):
        lines.train([(taught.sheet, taught.truth)], preset="fast", start=model)


def test_deeplab_traces_streams(taught):
    streams = taught.only("stream").truth
    model = lines.train([(taught.sheet, streams, taught.face)], preset=DEEPLAB, steps=300)
    scores = metrics.line_scores(model.extract(taught.sheet), streams)
    assert min(scores.correctness, scores.completeness) > 0.75, scores


def test_perfect_windows_merge_into_the_sheets_lines(monkeypatch):
    """An oracle stands in for the trained network: it puts its tokens along a window's dark row."""

    def oracle(self, images):
        darkness, row = (255 - images[..., 0].float()).mean(2).max(1)
        x, y = torch.broadcast_tensors(torch.linspace(0.02, 0.98, 4)[None], (row[:, None] + 0.5) / 64)
        codes = x[..., None].expand(-1, -1, 32)
        return Tokens(codes, codes, (darkness[:, None, None] - 100).expand(-1, 4, 1), torch.stack([x, y], 2))

    def joined(self, nodes, edges, pairs):
        return 50 * (0.45 - nodes.flatten(0, 1)[pairs, 0].diff(dim=1).abs()[:, 0])

    model = lines.LineModel(PAPER, ["line"], None)
    monkeypatch.setattr(type(model.network), "forward", oracle)
    monkeypatch.setattr(type(model.network.decoder), "edge_logits", joined)
    scan = np.full((200, 1300, 3), 255, np.uint8)
    scan[[40, 150]] = 0
    found = model.extract(sheet_from_array(scan, "ruled"))
    assert len(found) == 2
    assert metrics.apls(found, layer([(0, 40.5), (1300, 40.5)], [(0, 150.5), (1300, 150.5)]), snap=1) > 0.99


def test_an_unknown_setting_is_named():
    with pytest.raises(MapkitError, match="tokens"):
        lines.PRESETS["fast"].but(tokens=60)
