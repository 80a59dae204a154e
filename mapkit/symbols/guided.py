"""The default TGGM: windows of the symbol's own ink, centered and first sorted by a template match."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
import torch
import xarray as xr
from torch import Tensor

from mapkit.networks.tggm import TGGM, TGGMSettings, Windows
from mapkit.symbols.boxes import near_any
from mapkit.symbols.candidates import Candidates, Cutter
from mapkit.symbols.clustering import as_tensor, settle
from mapkit.symbols.ink import Ink
from mapkit.symbols.seeds import Seeds
from mapkit.symbols.variations import drawn_out, jittered, overprinted
from mapkit.training.optimization import Optimization

_SETTINGS = TGGMSettings(hidden=64, latent=8, class_weight=20, guided=True)
_OPTIMIZATION = Optimization(3e-3, 0.05)
_SYMBOL = 24  # pixels; a larger symbol is shrunk until this is the mean of its sides
_MARGIN = 3
_BATCH, _STEPS = 32, 200
_ALIKE, _UNLIKE = 0.9, 0.72  # shares of the best matches' likeness
_LEAST_ALIKE = 0.5
_SURE = 0.9
_EXEMPLARS = 30
_HIDDEN = 0.6  # the most symbols that other print hides, for each that is plain to see
_FEW = 5  # this many more may be hidden, however few are seen


def cluster(
    sheet: xr.DataArray, seeds: Seeds, area: shapely.Geometry, rng: np.random.Generator, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 2) centers of the candidates, and each one's chance of being a symbol."""
    zoom = min(_SYMBOL / np.sqrt(seeds.size.prod()), 1)
    box = seeds.size * zoom
    cutter = Cutter(sheet, zoom, np.ceil(box / 2).astype(int) * 2 + 2 * _MARGIN)
    ink = seeds.ink(sheet, zoom)
    templates = [_template(window[None]) for window in _inks_at(cutter, ink, seeds.centers)]
    found = cutter.matching(area, ink, templates, box)
    # The best matches have none of one seed's accidents, so they set the ink and the templates of a second search.
    alike, _, clean = _sort(found, seeds)
    best = np.flatnonzero(alike & clean)
    best = best[np.argsort(-found.likeness[best])[:_EXEMPLARS]]
    exemplars = replace(seeds, centers=np.vstack([seeds.centers, found.centers[best]]))
    ink = exemplars.ink(sheet, zoom)
    windows, unwanted = (_inks_at(cutter, ink, centers) for centers in (exemplars.centers, seeds.rejected))
    wanted = windows[: len(seeds.centers)]
    found = cutter.matching(area, ink, _mean_templates(wanted, windows), box)
    alike, unlike, clean = _sort(found, seeds)
    if not len(found.windows):
        return found.centers, np.zeros(0)

    def some(rows: np.ndarray, known: np.ndarray) -> Tensor:
        """Draw from some candidates and, however many those are, a fair share from what the user has marked."""
        count = _BATCH if not len(rows) else _BATCH // 4 if len(known) else 0
        drawn = known[rng.integers(len(known), size=count)] if len(known) else known
        return as_tensor(np.vstack([drawn, found.windows[rng.choice(rows, (_BATCH - count))]]))

    def batches(chance: np.ndarray) -> Iterator[Windows]:
        members, strangers = _known(chance, alike, unlike, clean)
        while True:
            yield batch(members, strangers)

    def batch(members: np.ndarray, strangers: np.ndarray) -> Windows:
        targets, others = some(members, wanted), some(strangers, unwanted)
        others = torch.cat(
            [others, jittered(targets[: _BATCH // 4], off_center=True), drawn_out(targets[-_BATCH // 2 :])]
        )
        scraps = jittered(others[torch.randint(len(others), (len(targets) + len(others),))], off_center=True)
        targets, others = overprinted(jittered(torch.cat([targets, others])), scraps).split([len(targets), len(others)])
        return Windows(as_tensor(found.windows[rng.integers(len(alike), size=_BATCH)]), targets, others)

    network = TGGM(_SETTINGS, (2, *cutter.size[::-1].tolist()))
    return found.centers, settle(network, found.windows, alike.astype(float), batches, _STEPS, _OPTIMIZATION, device)


def _inks_at(cutter: Cutter, ink: Ink, centers: np.ndarray) -> np.ndarray:
    """Cut (N, rows, columns, 2) uint8 windows, each with enough around it to tell the paper's color."""
    inner = np.s_[ink.size : -ink.size, ink.size : -ink.size]
    windows = [255 * ink.separate(cutter.picture_at(center, ink.size))[inner] for center in centers]
    return np.array(windows).reshape(-1, *cutter.size[::-1], 2).round().astype(np.uint8)


def _template(windows: np.ndarray) -> np.ndarray:
    return windows[:, _MARGIN - 1 : 1 - _MARGIN, _MARGIN - 1 : 1 - _MARGIN, 0].mean(axis=0, dtype=np.float32) / 255


def _mean_templates(seeds: np.ndarray, windows: np.ndarray) -> list[np.ndarray]:
    """Make a template of the windows that are nearest to each seed's."""
    nearest = np.square(windows[..., 0] - seeds[:, None, ..., 0].astype(float)).sum(axis=(2, 3)).argmin(axis=0)
    return [_template(windows[nearest == number]) for number in np.unique(nearest)]


def _sort(found: Candidates, seeds: Seeds) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mark the candidates that are surely like the seeds, those that are probably not, and the uncluttered ones."""
    is_seed, is_rejected = (near_any(found.centers, centers, seeds.size) for centers in (seeds.centers, seeds.rejected))
    best = np.sort(np.r_[_LEAST_ALIKE, found.likeness[~is_seed & ~is_rejected]])[-5:].mean()
    alike = (found.likeness >= max(_ALIKE * best, _LEAST_ALIKE)) & ~is_rejected
    poor = found.likeness < max(_UNLIKE * best, _LEAST_ALIKE * _ALIKE)
    return alike, (poor & ~is_seed) | is_rejected, _is_clean(found.windows, alike)


def _is_clean(windows: np.ndarray, alike: np.ndarray) -> np.ndarray:
    """Mark the windows with little ink at the rim. Among clutter, a scrap of a line or of a word matches by chance."""
    stray = windows.sum(axis=(1, 2, 3)) - windows[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN].sum(axis=(1, 2, 3))
    return stray <= np.median(stray[alike] if alike.any() else 0)


def _known(
    chance: np.ndarray, alike: np.ndarray, unlike: np.ndarray, clean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the windows that the next round takes for targets, and for others."""
    members = alike | ((chance > _SURE) & ~unlike)
    # A poor match that the network takes for a target may be a hidden one. But few are hidden: the rest are its errors.
    doubted = np.flatnonzero(unlike & (chance > 1 - _SURE))
    errors = doubted[np.argsort(-chance[doubted])][round(_HIDDEN * members.sum()) + _FEW :]
    plain = np.flatnonzero(unlike & (chance <= 1 - _SURE))
    return np.flatnonzero(members & clean), np.r_[plain, errors.repeat(max(len(plain) // max(len(errors), _BATCH), 1))]
