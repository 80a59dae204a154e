import pytest
import safetensors.torch
import torch

from mapkit import MapkitError, load_model
from mapkit.training.model_file import read_model, write_model

WEIGHTS = {"kernel": torch.arange(24.0).view(1, 2, 3, 4).contiguous(memory_format=torch.channels_last)}


def test_round_trip(tmp_path):
    write_model(tmp_path / "m.safetensors", WEIGHTS, {"classes": ["Bäche"]})
    weights, description = read_model(tmp_path / "m.safetensors")
    assert torch.equal(weights["kernel"], WEIGHTS["kernel"])
    assert (description["classes"], description["format"]) == (["Bäche"], 1)


def test_files_that_are_not_models(tmp_path):
    write_model(tmp_path / "kind", WEIGHTS, {"kind": "clouds"})
    write_model(tmp_path / "later", WEIGHTS, {"format": 99})
    whole = (tmp_path / "kind").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-9])
    (tmp_path / "flipped").write_bytes(whole[:-1] + b"\x01")
    (tmp_path / "empty").write_bytes(b"")
    torch.save(WEIGHTS, tmp_path / "pickle")
    safetensors.torch.save_file({"a": torch.ones(1)}, tmp_path / "foreign")
    causes = {
        "gone": "does not exist",
        "kind": "cannot build.*clouds",
        "later": "format 99",
        "flipped": "damaged",
        "foreign": "no mapkit description",
    } | dict.fromkeys(["cut", "empty", "pickle"], "not a whole mapkit model")
    for name, cause in causes.items():
        with pytest.raises(MapkitError, match=f"{name} .*{cause}"):
            load_model(tmp_path / name)
