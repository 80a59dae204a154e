"""The fast LDTR: a heat map proposes nodes, and the decoder decides which of them to join."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.kernels import deformable_attention
from mapkit.networks.decoder import DecoderLayer, DeformableAttention, GraphDecoder, Memory, Neighborhoods, mlp, pick
from mapkit.networks.peaks import Peaks, find_peaks
from mapkit.networks.trunk import STRIDES, Trunk

_CHORD_SAMPLES = 7


@dataclass(frozen=True)
class TwoStageSettings:
    """The architecture. Lengths are pixels."""

    widths: tuple[int, ...] = (32, 48, 64, 96)
    depths: tuple[int, ...] = (2, 3, 3)
    token_width: int = 48
    heads: int = 4
    points: int = 4
    layers: int = 2
    node_floor: float = 0.04
    node_spacing: float = 7
    neighbors: int = 8
    reach: float = 40
    hops: int = 5


@dataclass(frozen=True)
class Dense:
    """The first stage's output. The two (B, classes, H / 2, W / 2) logit maps multiply into the heat.

    `presence` says whether a line is near, and `centrality` where its middle is if so. They are
    apart because a missing label casts doubt on the first only.
    """

    presence: Tensor
    centrality: Tensor
    levels: list[Tensor]

    def heat(self) -> Tensor:
        """The chance that each cell lies on a center line."""
        return self.presence.detach().sigmoid().mul_(self.centrality.detach().sigmoid())


@dataclass(frozen=True)
class Graph:
    """The second stage's output. `pairs` are (E, 2) nodes, numbered across the batch."""

    peaks: Peaks
    tokens: Tensor  # (B, Q, C)
    node_logits: Tensor  # (B, Q)
    points: Tensor  # (B, Q, 2), refined
    pairs: np.ndarray
    edge_logits: Tensor  # (2, E), one row for each order of a pair

    def edge_probabilities(self) -> np.ndarray:
        """Average the two orders."""
        return self.edge_logits.detach().sigmoid().mean(0).cpu().numpy()


class TwoStageLDTR(nn.Module):
    """Call it on images for the dense stage, then `connect` the peaks of its heat."""

    def __init__(self, settings: TwoStageSettings, classes: int) -> None:
        super().__init__()
        self.settings = settings
        fine, width, heads = settings.widths[1], settings.token_width, settings.heads
        self.trunk = Trunk(settings.widths, settings.depths)
        self.to_maps = nn.Conv2d(fine, 2 * classes * 4, 3, padding=1)
        self.to_memory = nn.ModuleList([nn.Identity(), *(nn.Conv2d(wide, fine, 1) for wide in settings.widths[2:])])
        self.to_token = nn.Linear(len(STRIDES) * fine + 1, width)
        self.class_tokens = nn.Embedding(classes, width)
        self.to_placement = mlp(3, width, 2 * width)
        layers = [
            DecoderLayer(
                width, heads, 2 * width, DeformableAttention(width, heads, len(STRIDES), settings.points, fine)
            )
            for _ in range(settings.layers)
        ]
        self.decoder = GraphDecoder(layers, width, classes=1, clues=_CHORD_SAMPLES + fine + 3)
        with torch.no_grad():
            self.get_parameter("to_maps.bias").view(classes, 2, 4)[:, 0] = -3  # lines are rare
            # Until it is trained the decoder changes nothing, so an interrupted run still gives a usable model.
            for parameter in self.decoder.edge_head[-1].parameters():
                parameter.zero_()
            self.class_tokens.weight.mul_(0.1)

    def load_pretrained(self) -> None:
        """There is nothing to fetch: this network is small enough to learn from scratch."""

    def forward(self, images: Tensor) -> Dense:
        """Run the dense stage on (B, H, W, 3) uint8 images whose sides are multiples of 16."""
        levels = self.trunk(images)
        maps = F.pixel_shuffle(self.to_maps(levels[0]).contiguous(), 2).float()
        presence, centrality = maps.unflatten(1, (-1, 2)).unbind(2)
        return Dense(
            presence, centrality, [narrow(level) for narrow, level in zip(self.to_memory, levels, strict=True)]
        )

    def propose(self, heat: Tensor, most: int | None = None) -> Peaks:
        """Pick candidate nodes, at most `most` a window."""
        return find_peaks(heat.cpu().numpy(), self.settings.node_floor, self.settings.node_spacing, most)

    def connect(self, dense: Dense, heat: Tensor, peaks: Peaks) -> Graph:
        """Decode the nodes, and score each pair of near neighbors as an edge."""
        device = heat.device
        index, found = peaks.neighbors(self.settings.neighbors, self.settings.reach)
        pairs = _unordered_pairs(index, found)
        points, classes, near, ends = (
            torch.from_numpy(x).to(device) for x in (peaks.points, peaks.classes, index, pairs)
        )
        size = points.new_tensor(heat.shape[:1:-1]) * 2
        with torch.autocast(device.type, enabled=False):
            memory = Memory.of(dense.levels)
            memory = Memory(memory.values.float(), memory.shapes)
            window = torch.arange(len(points), device=device).repeat_interleave(points.shape[1])
            layer = window * heat.shape[1] + classes.flatten()
            middles = pick(points, ends).mean(1)
            at_nodes, at_middles = _read_features(memory, points / size, middles / size, window[ends[:, 0]])
            warmth = _read_heat(heat, layer, points.flatten(0, 1)[:, None]).view(*classes.shape, 1)
            tokens = self.to_token(torch.cat([at_nodes, warmth], 2)) + self.class_tokens(classes)

            placement = self.to_placement(self._describe(pick(points, near) - points[:, :, None]))
            around = Neighborhoods(near, torch.from_numpy(found).to(device), placement)
            tokens, edge_tokens = self.decoder(tokens, points / size, memory, around)

            both = torch.cat([ends, ends.flip(1)])
            start, stop = pick(points, both).unbind(1)
            steps = torch.linspace(0, 1, _CHORD_SAMPLES, device=device)[:, None]
            chord = _read_heat(heat, layer[both[:, 0]], torch.lerp(start[:, None], stop[:, None], steps))
            clues = chord, at_middles.repeat(2, 1), self._describe(stop - start)
            edge_logits = self.decoder.edge_logits(tokens, edge_tokens, both, *clues) + 2 * chord.amin(1)
            refined = points + self.decoder.position_head(tokens)
            return Graph(
                peaks, tokens, self.decoder.node_head(tokens)[..., 0], refined, pairs, edge_logits.view(2, len(pairs))
            )

    def _describe(self, steps: Tensor) -> Tensor:
        """Give (..., 2) steps as a direction and a length."""
        length = steps.norm(dim=-1, keepdim=True)
        return torch.cat([steps / length.clamp(min=1), length * (4 / self.settings.reach) - 2], -1)


def _unordered_pairs(index: np.ndarray, found: np.ndarray) -> np.ndarray:
    own = np.broadcast_to(index[..., :1], index.shape)[found]
    low, high = np.minimum(own, index[found]), np.maximum(own, index[found])
    return np.column_stack(np.divmod(np.unique((low * index.size + high)[low < high]), index.size))


def _read_features(memory: Memory, nodes: Tensor, middles: Tensor, window: Tensor) -> tuple[Tensor, Tensor]:
    """Sample every level at (B, Q, 2) `nodes`, and the finest at (E, 2) `middles`, sorted by their `window`."""
    batch, count, _ = nodes.shape
    levels = len(memory.shapes)
    slot = torch.arange(len(window), device=window.device) - torch.searchsorted(window, window)
    padded = nodes.new_full((batch, int(slot.max()) + 1 if len(slot) else 0, 2), -1)
    padded[window, slot] = middles
    at = torch.cat([nodes.repeat_interleave(levels, 1), padded], 1)
    which = F.pad(torch.arange(levels, device=nodes.device).repeat(count), (0, padded.shape[1]))
    weights = F.one_hot(which, levels).float().expand(batch, -1, -1)[:, :, None, :, None]
    locations = at[:, :, None, None, None].expand(*weights.shape, 2)
    read = deformable_attention(memory.values[:, :, None], memory.shapes, locations, weights)
    at_nodes, at_middles = read.tensor_split([count * levels], 1)
    return at_nodes.reshape(batch, count, -1), pick(at_middles, window * padded.shape[1] + slot)


def _read_heat(heat: Tensor, layer: Tensor, points: Tensor) -> Tensor:
    """Read (B, C, H, W) heat at (N, K, 2) pixels, in the map of each row's `layer`, on a scale about 0."""
    height, width = heat.shape[2:]
    column, row = (points // 2).long().unbind(2)
    return heat.flatten(0, 1)[layer[:, None], row.clamp(0, height - 1), column.clamp(0, width - 1)].sqrt() * 4 - 2
