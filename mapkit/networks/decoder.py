"""LDTR's transformer decoder and heads (Duan 2023, section 4.2.1), shared by its presets."""

import itertools
import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.kernels import fused_deformable_attention


@dataclass(frozen=True)
class Memory:
    """The image tokens: (B, S, C) `values`, from levels of the (L, 2) `shapes`."""

    values: Tensor
    shapes: Tensor

    @classmethod
    def of(cls, levels: list[Tensor]) -> "Memory":
        """Flatten (B, C, H, W) feature maps."""
        values = torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in levels], 1)
        return cls(values, torch.tensor([level.shape[2:] for level in levels]))


@dataclass(frozen=True)
class Neighborhoods:
    """For each of Q nodes, K nodes to attend to: (B, Q, K) `index` and `real`, (B, Q, K, C) `placement`."""

    index: Tensor
    real: Tensor
    placement: Tensor


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with a ReLU between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in itertools.pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def pick(tokens: Tensor, index: Tensor) -> Tensor:
    """Take rows of (B, Q, C) tokens by `index`, which counts across the batch."""
    return tokens.flatten(0, 1).index_select(0, index.flatten()).unflatten(0, index.shape)


class DeformableAttention(nn.Module):
    """Each query reads a few points of every level, at learned offsets from its reference point.

    With a `memory_width`, the memory is read as it is, which spares a pass over every pixel.
    """

    def __init__(self, width: int, heads: int, levels: int, points: int, memory_width: int | None = None) -> None:
        super().__init__()
        self.layout = (heads, levels, points)
        self.to_values = nn.Identity() if memory_width else nn.Linear(width, width)
        self.to_offsets = nn.Linear(width, heads * levels * points * 2)
        self.to_logits = nn.Linear(width, heads * levels * points)
        self.to_output = nn.Linear(memory_width or width, width)
        # Each head starts by looking evenly along a ray of its own, as in Deformable DETR.
        angles = torch.arange(heads) * (2 * math.pi / heads)
        rays = F.normalize(torch.stack([angles.cos(), angles.sin()], 1), p=math.inf)
        steps = torch.arange(1, points + 1).expand(levels, points)
        with torch.no_grad():
            for parameter in (self.to_offsets.weight, *self.to_logits.parameters()):
                parameter.zero_()
            self.to_offsets.bias.copy_((rays[:, None, None] * steps[..., None]).flatten())

    def forward(self, queries: Tensor, reference: Tensor, memory: Memory) -> Tensor:
        """Take (B, Q, C) queries at (B, Q, 2) points, from 0 to 1, to (B, Q, C)."""
        values = self.to_values(memory.values).unflatten(2, (self.layout[0], -1))
        offsets = self.to_offsets(queries).unflatten(2, (*self.layout, 2))
        logits = self.to_logits(queries).unflatten(2, self.layout)
        read = fused_deformable_attention(values, memory.shapes, reference, offsets, logits)
        return self.to_output(read.to(queries.dtype))


class TokenAttention(nn.Module):
    """Self-attention among node tokens and the edge token.

    Without neighborhoods, a window has one edge token and all tokens see each other. With them,
    each node's neighborhood is a window of its own, with its own copy of the edge token; then no
    result depends on how a sheet is cut into blocks.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_query, self.to_key_value = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.to_output = nn.Linear(width, width)

    def forward(self, tokens: Tensor, around: Neighborhoods | None) -> Tensor:
        """Update (B, Q + 1, C) tokens or, with neighborhoods, (B, 2 Q, C). Node tokens come first."""
        queries, sources = self.to_query(tokens), self.to_key_value(tokens)
        if around is None:
            split = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (queries, *sources.chunk(2, 2)))
            return self.to_output(F.scaled_dot_product_attention(*split).transpose(1, 2).flatten(2))

        # Written out, because torch's attention is slow on thousands of tiny windows.
        nodes, edges = sources.chunk(2, 1)
        seen = torch.cat([pick(nodes, around.index) + around.placement, edges[:, :, None]], 2)
        keys, values = (part[:, None] for part in seen.chunk(2, 3))  # (B, 1, Q, K + 1, C)
        width = keys.shape[-1] // self.heads
        of_head = torch.eye(self.heads, device=tokens.device).repeat_interleave(width, 0)  # (C, heads)
        scores = (queries.unflatten(1, (2, -1))[:, :, :, None] * keys) @ (of_head * width**-0.5)
        hidden = F.pad(~around.real, (0, 1))[:, None, :, :, None]
        shares = scores.masked_fill(hidden, -math.inf).softmax(3)
        return self.to_output(((shares @ of_head.T) * values).sum(3).flatten(1, 2))


class DecoderLayer(nn.Module):
    """Cross-attention to the image for the nodes alone, self-attention for all, then a feed-forward step."""

    def __init__(self, width: int, heads: int, hidden: int, read: DeformableAttention) -> None:
        super().__init__()
        self.read, self.mix, self.think = read, TokenAttention(width, heads), mlp(width, hidden, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))

    def forward(self, tokens: Tensor, reference: Tensor, memory: Memory, around: Neighborhoods | None) -> Tensor:
        """Update tokens whose first Q are nodes at the (B, Q, 2) reference points."""
        nodes, edges = tokens.tensor_split([reference.shape[1]], 1)
        tokens = torch.cat([nodes + self.read(self.norms[0](nodes), reference, memory), edges], 1)
        tokens = tokens + self.mix(self.norms[1](tokens), around)
        return tokens + self.think(self.norms[2](tokens))


class GraphDecoder(nn.Module):
    """The decoder with its node, edge and N-hop heads. `clues` is the width of extra input to the edge head."""

    def __init__(self, layers: list[DecoderLayer], width: int, classes: int, clues: int = 0) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.edge_token = nn.Parameter(torch.randn(width))
        self.norm = nn.LayerNorm(width)
        self.node_head = nn.Linear(width, classes)
        self.position_head = mlp(width, width, width, 2)
        self.edge_head = mlp(3 * width + clues, width, width, 1)
        self.hop_head = mlp(2 * width, width, width, 1)
        for parameter in self.position_head[-1].parameters():  # nodes start at their reference points
            nn.init.zeros_(parameter)

    def forward(
        self, nodes: Tensor, reference: Tensor, memory: Memory, around: Neighborhoods | None = None
    ) -> tuple[Tensor, Tensor]:
        """Refine (B, Q, C) node tokens. Returns them, and the edge token as each node sees it."""
        batch, count, _ = nodes.shape
        tokens = torch.cat([nodes, self.edge_token.expand(batch, 1 if around is None else count, -1)], 1)
        for layer in self.layers:
            tokens = layer(tokens, reference, memory, around)
        nodes, edges = self.norm(tokens).tensor_split([count], 1)
        return nodes, edges.expand_as(nodes)

    def edge_logits(self, nodes: Tensor, edges: Tensor, pairs: Tensor, *clues: Tensor) -> Tensor:
        """Score (E, 2) ordered pairs, numbered across the batch, as joined by an edge."""
        return self.edge_head(torch.cat([pick(nodes, pairs).flatten(1), pick(edges, pairs[:, 0]), *clues], 1))[:, 0]

    def hop_logits(self, nodes: Tensor, pairs: Tensor) -> Tensor:
        """Score (E, 2) ordered pairs as lying within N hops of each other."""
        return self.hop_head(pick(nodes, pairs).flatten(1))[:, 0]
