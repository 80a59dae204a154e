"""ImageNet backbones, for the published architectures."""

import os
from pathlib import Path

import torch
from torch import Tensor, nn

from mapkit.errors import ModelError

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def imagenet_input(images: Tensor) -> Tensor:
    """Take (B, H, W, 3) uint8 to the (B, 3, H, W) that ImageNet weights expect."""
    mean, spread = (torch.tensor(values, device=images.device) for values in (_MEAN, _SPREAD))
    return ((images / 255 - mean) / spread).permute(0, 3, 1, 2)


def load_imagenet_weights(backbone: nn.Module, name: str) -> None:
    """Fill a feature extractor from the folder that ``MAPKIT_WEIGHTS`` names, or else from the Hugging Face hub."""
    import timm

    file = (folder := os.environ.get("MAPKIT_WEIGHTS")) and Path(folder).expanduser() / f"{name}.safetensors"
    try:
        overlay = {"file": str(file)} if file else None
        pretrained = timm.create_model(name, pretrained=True, features_only=True, pretrained_cfg_overlay=overlay)
    except Exception as error:  # the hub's errors share no base class
        raise ModelError(
            f"Cannot load the ImageNet weights of {name} from {file or 'huggingface.co'} ({type(error).__name__}). "
            f"Connect once; or save model.safetensors of timm/{name}.a1_in1k in a folder as {name}.safetensors, "
            "and set MAPKIT_WEIGHTS to that folder."
        ) from error
    weights = pretrained.state_dict()
    backbone.load_state_dict({name: weights[name] for name in backbone.state_dict()})
