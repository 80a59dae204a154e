"""torchvision's detectors, for the published presets: Mask R-CNN for marks and RetinaNet for regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mapkit.networks.backbones import load_imagenet_weights
from mapkit.networks.objective import THRESHOLDS, Objective

_FLOOR = 0.05  # the least confidence that is reported


class BoxBatch(NamedTuple):
    """(H, W, 3) uint8 `images`, and for each its (N, 5) `boxes`: left, top, right, bottom and class.

    A class of ``-1 - c`` marks a box of class c that need neither be found nor passed over.
    """

    images: Sequence[np.ndarray]
    boxes: Sequence[np.ndarray]


@dataclass(frozen=True)
class MaskRCNNSettings:
    """The ResNet `backbone`, which starts from ImageNet weights if it is `pretrained`."""

    backbone: str = "resnet50"
    pretrained: bool = True


@dataclass(frozen=True)
class RetinaNetSettings:
    """Like `MaskRCNNSettings`. A `cascade` has one network for each class. Pictures are resized to a shorter `side`."""

    backbone: str = "resnet50"
    pretrained: bool = True
    cascade: bool = True
    side: int = 800


class Detectors(nn.Module):
    """Several detectors, each for its own group of the classes. Their findings are united."""

    def __init__(
        self, members: Sequence[nn.Module], groups: Sequence[Sequence[int]], settings: Any, first: int
    ) -> None:
        super().__init__()
        self.members, self.groups, self.settings, self.first = nn.ModuleList(members), groups, settings, first

    def load_pretrained(self) -> None:
        """Fill each backbone with ImageNet weights."""
        for member in self.members if self.settings.pretrained else ():
            load_imagenet_weights(member.get_submodule("backbone.body"), self.settings.backbone)

    def detect(self, image: Tensor) -> Tensor:
        """Take (H, W, 3) uint8 to (N, 6): left, top, right, bottom, class and confidence."""
        rows = []
        for member, group in zip(self.members, self.groups, strict=True):
            (found,) = member([image.permute(2, 0, 1) / 255])
            classes = torch.tensor(group, device=image.device)[found["labels"] - self.first]
            rows.append(torch.column_stack([found["boxes"].float(), classes, found["scores"].float()]))
        return torch.cat(rows)

    def loss(self, images: Sequence[Tensor], boxes: Sequence[Tensor]) -> Tensor:
        """Add up every member's losses."""
        pictures, losses = [image.permute(2, 0, 1) / 255 for image in images], []
        for member, group in zip(self.members, self.groups, strict=True):
            targets = [
                self._target(*pair, group, hasattr(member, "roi_heads")) for pair in zip(images, boxes, strict=True)
            ]
            losses += member(pictures, targets).values()
        return torch.stack(losses).sum()

    def _target(self, image: Tensor, boxes: Tensor, group: Sequence[int], with_masks: bool) -> dict[str, Tensor]:
        row, position = (boxes[:, 4:] == torch.tensor(group, device=boxes.device)).nonzero(as_tuple=True)
        target = {"boxes": boxes[row, :4].float(), "labels": position + self.first}
        if with_masks:  # a mark is labeled by its box alone
            rows, columns = (torch.arange(side, device=boxes.device) + 0.5 for side in image.shape[:2])
            left, top, right, bottom = target["boxes"].T[..., None, None]
            target["masks"] = (
                (rows[:, None] > top) & (rows[:, None] < bottom) & (columns > left) & (columns < right)
            ).byte()
        return target


def mask_rcnns(settings: MaskRCNNSettings, groups: Sequence[Sequence[int]]) -> Detectors:
    """One Mask R-CNN for each group of classes, with anchors for small marks. They see pictures at their own size."""
    from torchvision.models.detection import MaskRCNN
    from torchvision.models.detection.anchor_utils import AnchorGenerator
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

    members = []
    for group in groups:
        backbone = resnet_fpn_backbone(
            backbone_name=settings.backbone, weights=None, trainable_layers=5, norm_layer=_norm(settings)
        )
        anchors = AnchorGenerator(((8,), (16,), (32,), (64,), (128,)), ((0.5, 1.0, 2.0),) * 5)
        member = MaskRCNN(
            backbone, len(group) + 1, rpn_anchor_generator=anchors, box_score_thresh=_FLOOR, box_detections_per_img=300
        )
        member.transform.resize = _unresized
        members.append(member)
    return Detectors(members, groups, settings, first=1)


def retinanets(settings: RetinaNetSettings, classes: int) -> Detectors:
    """RetinaNet, with torchvision's anchors and focal loss: one for each class, or one for all."""
    from torchvision.models.detection import RetinaNet
    from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
    from torchvision.ops.feature_pyramid_network import LastLevelP6P7

    groups = [[number] for number in range(classes)] if settings.cascade else [list(range(classes))]
    members = []
    for group in groups:
        backbone = resnet_fpn_backbone(
            backbone_name=settings.backbone,
            weights=None,
            trainable_layers=5,
            norm_layer=_norm(settings),
            returned_layers=[2, 3, 4],
            extra_blocks=LastLevelP6P7(256, 256),
        )
        members.append(RetinaNet(backbone, len(group), settings.side, settings.side * 5 // 3, score_thresh=_FLOOR))
        members[-1].head.regression_head._loss_type = "smooth_l1"  # the paper's; torchvision's default is L1
    return Detectors(members, groups, settings, first=0)


class BoxObjective(Objective):
    """A network's own `loss`, and on held-out pictures, its boxes matched at an IoU of 0.5."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: BoxBatch, progress: float) -> Tensor:
        return self.network.loss(*([self.tensor(one) for one in part] for part in batch))

    def count(self, batch: BoxBatch) -> np.ndarray:
        from torchvision.ops import box_iou

        counts = np.zeros((4, len(THRESHOLDS)))
        for image, true in zip(*batch, strict=True):
            found, listed = self.network.detect(self.tensor(image)).cpu(), torch.from_numpy(true).float()
            truth, optional = listed[listed[:, 4] >= 0], listed[listed[:, 4] < 0]
            found = found[
                ~((box_iou(found[:, :4], optional[:, :4]) > 0.2) & (found[:, 4:5] == -1 - optional[:, 4])).any(1)
            ]
            hits = ((box_iou(found[:, :4], truth[:, :4]) >= 0.5) & (found[:, 4:5] == truth[:, 4])).numpy()
            confidence = found[:, 5:].numpy()
            covered = ((hits * confidence).max(axis=0, initial=0)[:, None] >= THRESHOLDS).sum(axis=0)
            counts += covered, (confidence >= THRESHOLDS).sum(axis=0), covered, np.full(len(THRESHOLDS), len(truth))
        return counts


def _norm(settings: Any) -> Any:
    """Batches are tiny, so pretrained statistics are frozen."""
    from torchvision.ops import FrozenBatchNorm2d

    return FrozenBatchNorm2d if settings.pretrained else nn.BatchNorm2d


def _unresized(image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
    return image, target
