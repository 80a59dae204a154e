"""LDTR as published (Duan 2023, section 4.2): learned node tokens over a ResNet and a deformable encoder."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mapkit.networks.backbones import imagenet_input, load_imagenet_weights
from mapkit.networks.decoder import DecoderLayer, DeformableAttention, GraphDecoder, Memory, mlp

_LEVELS = 4  # strides 4, 8, 16 and 32


@dataclass(frozen=True)
class OneStageSettings:
    """The architecture. With `hops` 0 there is no N-hop loss, which gives Relationformer."""

    backbone: str = "resnet50.a1_in1k"
    pretrained: bool = True
    width: int = 256
    hidden: int = 1024
    heads: int = 8
    points: int = 4
    layers: int = 3
    tokens: int = 60
    hops: int = 5
    node_spacing: float = 20


@dataclass(frozen=True)
class Tokens:
    """The decoded node tokens of B windows."""

    nodes: Tensor  # (B, Q, C)
    edge: Tensor  # (B, Q, C), the same along Q
    logits: Tensor  # (B, Q, classes)
    points: Tensor  # (B, Q, 2), from 0 to 1


class EncoderLayer(nn.Module):
    """Deformable self-attention among the image tokens, then a feed-forward step."""

    def __init__(self, settings: OneStageSettings) -> None:
        super().__init__()
        self.read = DeformableAttention(settings.width, settings.heads, _LEVELS, settings.points)
        self.think = mlp(settings.width, settings.hidden, settings.width)
        self.norms = nn.ModuleList(nn.LayerNorm(settings.width) for _ in range(2))

    def forward(self, memory: Memory, centers: Tensor) -> Memory:
        """Refine (B, S, C) image tokens that stand at (B, S, 2) centers."""
        values = self.norms[0](memory.values + self.read(memory.values, centers, memory))
        return Memory(self.norms[1](values + self.think(values)), memory.shapes)


class OneStageLDTR(nn.Module):
    """Takes windows to node tokens; `graph` reads the nodes and edges off them."""

    def __init__(self, settings: OneStageSettings, classes: int) -> None:
        import timm  # slow to import, and the fast preset has no use for it

        super().__init__()
        self.settings, width = settings, settings.width
        backbone = timm.create_model(settings.backbone, features_only=True, out_indices=(1, 2, 3, 4))
        self.backbone = backbone
        self.to_tokens = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, width, 1), nn.GroupNorm(width // 8, width))
            for channels in backbone.feature_info.channels()  # type: ignore[union-attr, operator]
        )
        self.level_codes = nn.Parameter(0.1 * torch.randn(_LEVELS, width))
        self.encoder = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.layers))
        self.node_tokens = nn.Parameter(torch.randn(settings.tokens, width))
        # As logits. They start evenly spread, so that every part of a window has a token nearby.
        spread = torch.quasirandom.SobolEngine(2).draw(settings.tokens + 1)[1:]
        self.reference = nn.Parameter(spread.logit(0.03))
        layers = [
            DecoderLayer(
                width,
                settings.heads,
                settings.hidden,
                DeformableAttention(width, settings.heads, _LEVELS, settings.points),
            )
            for _ in range(settings.layers)
        ]
        self.decoder = GraphDecoder(layers, width, classes)

    def load_pretrained(self) -> None:
        """Start the backbone from ImageNet, if the settings say so."""
        if self.settings.pretrained:
            load_imagenet_weights(self.backbone, self.settings.backbone)

    def forward(self, images: Tensor) -> Tokens:
        """Decode (B, H, W, 3) uint8 windows."""
        features = self.backbone(imagenet_input(images))
        levels = [project(level) for project, level in zip(self.to_tokens, features, strict=True)]
        memory = Memory.of(levels)
        grids = [_cell_centers(level) for level in levels]
        codes = torch.cat(
            [_sinusoids(grid, len(code)) + code for grid, code in zip(grids, self.level_codes, strict=True)]
        )
        memory, centers = (Memory(memory.values + codes, memory.shapes), torch.cat(grids).expand(len(images), -1, -1))
        for layer in self.encoder:
            memory = layer(memory, centers)

        reference = self.reference.expand(len(images), -1, -1)
        nodes, edge = self.decoder(self.node_tokens.expand(len(images), -1, -1), reference.sigmoid(), memory)
        with torch.autocast(images.device.type, enabled=False):
            nodes, edge = nodes.float(), edge.float()
            return Tokens(
                nodes, edge, self.decoder.node_head(nodes), (reference + self.decoder.position_head(nodes)).sigmoid()
            )

    def graph(self, tokens: Tokens, floor: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Read off each token's class and probability, (E, 2) pairs of tokens past `floor`, and theirs.

        Tokens are numbered across the batch. An edge's probability is the mean over its two orders.
        """
        probability, classes = tokens.logits.sigmoid().max(2)
        valid = probability >= floor
        alike = valid[:, :, None] & valid[:, None] & (classes[:, :, None] == classes[:, None])
        window, first, second = alike.triu(1).nonzero().T
        pairs = torch.stack([first, second], 1) + valid.shape[1] * window[:, None]
        with torch.autocast(pairs.device.type, enabled=False):
            logits = self.decoder.edge_logits(tokens.nodes, tokens.edge, torch.cat([pairs, pairs.flip(1)]))
        return classes.flatten(), probability.flatten(), pairs, logits.sigmoid().view(2, len(pairs)).mean(0)


def _cell_centers(level: Tensor) -> Tensor:
    """The (H W, 2) x and y of a feature map's cells, from 0 to 1."""
    rows, columns = ((torch.arange(size, device=level.device) + 0.5) / size for size in level.shape[2:])
    return torch.cartesian_prod(rows, columns).flip(1)


def _sinusoids(points: Tensor, width: int) -> Tensor:
    """The two-dimensional position code of DETR: (N, 2) to (N, width)."""
    rates = 2 * math.pi / 10_000 ** (torch.arange(width // 4, device=points.device) / (width // 4))
    angles = (points[:, :, None] * rates).flatten(1)
    return torch.cat([angles.sin(), angles.cos()], 1)
