import pytest
import timm
import torch
from safetensors.torch import save_file

from mapkit.errors import ModelError
from mapkit.networks.backbones import load_imagenet_weights


def test_weights_come_from_the_folder_that_the_user_names(tmp_path, monkeypatch):
    monkeypatch.setenv("MAPKIT_WEIGHTS", str(tmp_path))
    backbone, stored = timm.create_model("resnet18", features_only=True), timm.create_model("resnet18")
    with pytest.raises(ModelError, match=r"resnet18\.safetensors.*MAPKIT_WEIGHTS"):
        load_imagenet_weights(backbone, "resnet18")
    save_file(stored.state_dict(), tmp_path / "resnet18.safetensors")
    load_imagenet_weights(backbone, "resnet18")
    assert torch.equal(backbone.layer4[1].conv2.weight, stored.layer4[1].conv2.weight)
