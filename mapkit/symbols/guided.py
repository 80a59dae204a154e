"""The default TGGM: windows of the symbol's own ink, centered and first sorted by a template match."""

import numpy as np
import shapely
import torch
import xarray as xr
from torch import Tensor
from torch.nn import functional as F

from mapkit.networks.tggm import TGGM, TGGMSettings, Windows
from mapkit.symbols.boxes import near_any
from mapkit.symbols.candidates import Candidates, Cutter
from mapkit.symbols.clustering import as_tensor, settle
from mapkit.symbols.ink import Ink
from mapkit.symbols.seeds import Seeds
from mapkit.training.optimization import Optimization

_SETTINGS = TGGMSettings(hidden=64, latent=8, class_weight=20, guided=True)
_OPTIMIZATION = Optimization(3e-3, 0.05)
_SYMBOL = 24  # pixels; a larger symbol is shrunk until this is the mean of its sides
_MARGIN = 3
_BATCH, _STEPS = 32, 200
_ALIKE, _UNLIKE = 0.9, 0.72  # shares of the best matches' likeness
_LEAST_ALIKE = 0.5
_SURE = 0.9
_OVERPRINTED = 0.5


def cluster(
    sheet: xr.DataArray, seeds: Seeds, area: shapely.Geometry, rng: np.random.Generator, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 2) centers of the candidates, and each one's chance of being a symbol."""
    zoom = min(_SYMBOL / np.sqrt(seeds.size.prod()), 1)
    box = seeds.size * zoom
    cutter = Cutter(sheet, zoom, np.ceil(box / 2).astype(int) * 2 + 2 * _MARGIN)
    ink = seeds.ink(sheet, zoom)
    wanted, unwanted = (_inks_at(cutter, ink, centers) for centers in (seeds.centers, seeds.rejected))

    templates = [_template(window[None]) for window in wanted]
    for _ in range(2):  # the mean of the best matches has none of one seed's accidents
        found = cutter.matching(area, ink, templates, box)
        alike, unlike = _sort(found, seeds)
        templates = _mean_templates(templates, np.vstack([wanted, found.windows[alike]]))
    if not len(found.windows):
        return found.centers, np.zeros(0)

    def some(rows: np.ndarray, known: np.ndarray) -> Tensor:
        """Draw from some candidates and, however many those are, a fair share from what the user has marked."""
        count = _BATCH if not len(rows) else _BATCH // 4 if len(known) else 0
        drawn = known[rng.integers(len(known), size=count)] if len(known) else known
        return as_tensor(np.vstack([drawn, found.windows[rng.choice(rows, (_BATCH - count))]]))

    def batch(chance: np.ndarray) -> Windows:
        targets = some(np.flatnonzero(alike | (chance > _SURE)), wanted)
        others = some(np.flatnonzero(unlike & (chance < 1 - _SURE)), unwanted)
        others = torch.cat([others, _jittered(targets[: _BATCH // 4], off_center=True)])
        scraps = _jittered(others[torch.randint(len(others), (len(targets) + len(others),))], off_center=True)
        targets, others = _overprinted(_jittered(torch.cat([targets, others])), scraps).split(
            [len(targets), len(others)]
        )
        return Windows(as_tensor(found.windows[rng.integers(len(chance), size=_BATCH)]), targets, others)

    network = TGGM(_SETTINGS, (2, *cutter.size[::-1].tolist()))
    return found.centers, settle(network, found.windows, alike.astype(float), batch, _STEPS, _OPTIMIZATION, device)


def _inks_at(cutter: Cutter, ink: Ink, centers: np.ndarray) -> np.ndarray:
    """Cut (N, rows, columns, 2) uint8 windows, each with enough around it to tell the paper's color."""
    inner = np.s_[ink.size : -ink.size, ink.size : -ink.size]
    windows = [255 * ink.separate(cutter.picture_at(center, ink.size))[inner] for center in centers]
    return np.array(windows).reshape(-1, *cutter.size[::-1], 2).round().astype(np.uint8)


def _template(windows: np.ndarray) -> np.ndarray:
    return windows[:, _MARGIN - 1 : 1 - _MARGIN, _MARGIN - 1 : 1 - _MARGIN, 0].mean(axis=0, dtype=np.float32) / 255


def _mean_templates(templates: list[np.ndarray], windows: np.ndarray) -> list[np.ndarray]:
    """Replace each template by the mean of the windows that are nearest to it."""
    windows = windows[:2000]
    each = np.array([_template(window[None]) for window in windows])
    nearest = np.array([np.square(each - template).sum(axis=(1, 2)) for template in templates]).argmin(axis=0)
    return [_template(windows[nearest == number]) for number in np.unique(nearest)]


def _sort(found: Candidates, seeds: Seeds) -> tuple[np.ndarray, np.ndarray]:
    """Mark the candidates that are surely like the seeds, and those that are probably not."""
    is_seed, is_rejected = (near_any(found.centers, centers, seeds.size) for centers in (seeds.centers, seeds.rejected))
    best = np.sort(np.r_[_LEAST_ALIKE, found.likeness[~is_seed & ~is_rejected]])[-5:].mean()
    alike = (found.likeness >= max(_ALIKE * best, _LEAST_ALIKE)) & ~is_rejected
    return alike, ((found.likeness < max(_UNLIKE * best, _LEAST_ALIKE * _ALIKE)) & ~is_seed) | is_rejected


def _jittered(windows: Tensor, off_center: bool = False) -> Tensor:
    """Vary windows as an engraver's hand and a worn plate do; or move what they hold well aside."""
    count = len(windows)
    matrices = torch.eye(2, 3) + torch.randn(count, 2, 3) * torch.tensor([[0.08, 0.03, 0.04], [0.04, 0.08, 0.04]])
    if off_center:
        angles = 2 * torch.pi * torch.rand(count)
        matrices[:, :, 2] = torch.stack([angles.cos(), angles.sin()], 1) * (0.6 + 0.5 * torch.rand(count, 1))
    moved = F.grid_sample(windows, F.affine_grid(matrices, list(windows.shape), False), align_corners=False)
    return (moved * (0.2 * torch.randn(count, 1, 1, 1)).exp()).clamp_(max=1)


def _overprinted(windows: Tensor, scraps: Tensor) -> Tensor:
    """Print scraps and strokes over some windows, in their own ink or in another that hides it."""
    count, _, height, width = windows.shape
    rows, columns = torch.meshgrid(torch.arange(height) - height / 2, torch.arange(width) - width / 2, indexing="ij")
    angle, offset, breadth, chosen, foreign = torch.rand(5, count, 1, 1)
    across = rows * (torch.pi * angle).cos() + columns * (torch.pi * angle).sin() - (offset - 0.5) * min(height, width)
    strokes = (0.8 + 0.12 * min(height, width) * breadth - across.abs()).clamp_(0, 1)
    marks = torch.where(torch.rand(count, 1, 1) < 0.5, strokes, scraps.sum(1).clamp_(max=1)) * (chosen < _OVERPRINTED)
    own, other = windows.unbind(1)
    hiding = marks * (foreign < 0.6)
    return torch.stack(
        [torch.maximum(own * (1 - hiding), marks - 0.85 * hiding), torch.maximum(other, 0.85 * hiding)], 1
    )
