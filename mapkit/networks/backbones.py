"""ImageNet backbones, for the published architectures."""

import torch
from torch import Tensor, nn

from mapkit.errors import ModelError

_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def imagenet_input(images: Tensor) -> Tensor:
    """Take (B, H, W, 3) uint8 to the (B, 3, H, W) that ImageNet weights expect."""
    mean, spread = (torch.tensor(values, device=images.device) for values in (_MEAN, _SPREAD))
    return ((images / 255 - mean) / spread).permute(0, 3, 1, 2)


def load_imagenet_weights(backbone: nn.Module, name: str) -> None:
    """Fill a timm feature extractor from the Hugging Face hub, or from its cache."""
    import timm

    try:
        pretrained = timm.create_model(name, pretrained=True, features_only=True)
    except Exception as error:  # the hub's errors share no base class
        raise ModelError(
            f"Cannot fetch the ImageNet weights of {name} from huggingface.co ({type(error).__name__}). "
            "Connect once, or set HF_HOME to a cache that has them."
        ) from error
    backbone.load_state_dict(pretrained.state_dict())
