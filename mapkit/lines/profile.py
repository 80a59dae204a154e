"""Learn a line's cross-section from strips along it, and score where else the strips look like that."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

HALF_WIDTH = 12  # pixels of cross-section on each side of the middle
ALONG = np.arange(-3.0, 4.0)  # the offsets along the line that a strip is made from
INKS = np.array([[1, 1, 1], [2, -2, 0], [1, 1, -2]], np.float32) / 3  # lightness, red-green, yellow-blue
_BACKGROUND_SAMPLES = 4000
_MIN_SEPARATION = 2.0  # with less, the best that can be learned is noise


def _ridge_shapes() -> np.ndarray:
    """Single strokes of three widths, and double strokes at three spacings."""
    across = np.abs(np.arange(-HALF_WIDTH, HALF_WIDTH + 1))

    def bump(center: float, width: float) -> np.ndarray:
        shape = np.exp(-0.5 * ((across - center) / width) ** 2)
        return shape / shape.sum()

    single = [bump(0, width) - bump(0, 2.5 * width) for width in (0.9, 1.6, 2.8)]
    double = [bump(gap, 1) - 0.6 * bump(0, 0.4 * gap) - 0.4 * bump(gap + 3, 1.5) for gap in (2.5, 3.7, 5.5)]
    return np.array(single + double, np.float32)


RIDGES = _ridge_shapes()


def describe(pixels: np.ndarray) -> np.ndarray:
    """Reduce (N, along, across, 3) pixels to (N, across, 4): the mean of each ink, and the roughness along the line.

    Roughness tells a smooth band from hachures that cross it, and a dashed line from a solid one.
    """
    inks = pixels @ INKS.T
    roughness = np.abs(np.diff(inks[..., 0], axis=1)).mean(axis=1)
    return np.dstack([inks.mean(axis=1), roughness]).astype(np.float16)


def cross_sections(strips: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Cut (N, 2 * HALF_WIDTH + 1, 4) cross-sections from described strips, at a sideways offset each."""
    reach = strips.shape[1] // 2 - HALF_WIDTH
    first = np.clip(np.rint(offsets).astype(int), -reach, reach) + reach
    return np.take_along_axis(strips, (first[:, None] + np.arange(2 * HALF_WIDTH + 1))[..., None], axis=1)


class Background:
    """The statistics of the print around one class of line, as cross-sections show it."""

    def __init__(self, strips: np.ndarray) -> None:
        rng, reach = np.random.default_rng(0), strips.shape[1] // 2 - HALF_WIDTH
        chosen = strips[rng.integers(len(strips), size=_BACKGROUND_SAMPLES)]
        sections = cross_sections(chosen, rng.integers(-reach, reach + 1, len(chosen))).astype(np.float32)
        self.center = sections.mean(axis=(0, 1))
        self.scale = sections.std(axis=(0, 1)) + 3  # the floor keeps the noise of an unused ink small
        vectors = self.vectors(sections)
        self.mean, self.covariance = vectors.mean(axis=0), np.cov(vectors.T)

    def features(self, strips: np.ndarray) -> np.ndarray:
        """Standardize, and add magnitudes, so that more of the same ink need not mean more like the line."""
        plain = (strips.astype(np.float32) - self.center) / self.scale
        return np.concatenate([plain, np.sqrt(1 + plain**2)], axis=-1)

    def vectors(self, sections: np.ndarray) -> np.ndarray:
        """Fold cross-sections about their middle, since a guide's direction means nothing, and flatten them."""
        features = self.features(sections)
        return (features[:, HALF_WIDTH:] + features[:, HALF_WIDTH::-1]).reshape(len(sections), -1)

    def unit(self, weights: np.ndarray) -> np.ndarray:
        """Scale weights so that the background's scores have a spread of 1."""
        return weights / np.sqrt(weights @ self.covariance @ weights + 1e-2)


@dataclass(frozen=True)
class Profile:
    """A linear discriminant on cross-sections. The line scores `separation` above the background."""

    background: Background
    weights: np.ndarray
    separation: float = 2.0

    @classmethod
    def guesses(cls, strips: np.ndarray) -> Iterator["Profile"]:
        """Every ridge shape, dark and light, in every ink."""
        background = Background(strips)
        for ridge in RIDGES[:, HALF_WIDTH:] * np.r_[0.5, np.ones(HALF_WIDTH)]:
            for ink in np.eye(len(INKS), 2 * strips.shape[2]):
                weights = background.unit(np.outer(ridge, ink).ravel())
                yield from (cls(background, weights), cls(background, -weights))

    def refit(self, sections: np.ndarray) -> "Profile":
        """Learn to tell these cross-sections from the background."""
        background = self.background
        difference = background.vectors(sections).mean(axis=0) - background.mean
        shrinkage = (0.3 + 30 / len(sections)) * np.eye(len(difference))
        weights = background.unit(np.linalg.solve(background.covariance + shrinkage, difference))
        return Profile(background, weights, float(weights @ difference))

    def evidence(self, strips: np.ndarray) -> np.ndarray:
        """Score each sideways offset: -1 for background, 1 for the line. A cap keeps bold lettering from winning."""
        half = self.weights.reshape(HALF_WIDTH + 1, -1)
        kernel = np.vstack([half[:0:-1], 2 * half[:1], half[1:]]).astype(np.float32)
        scores = []
        for some in np.array_split(strips, len(strips) // 4096 + 1):
            by_tap = sliding_window_view(self.background.features(some) @ kernel.T, len(kernel), axis=1)
            scores.append(np.trace(by_tap, axis1=2, axis2=3))
        above = np.vstack(scores) - np.float32(self.weights @ self.background.mean)
        return np.clip(2 * above / max(self.separation, _MIN_SEPARATION) - 1, -1, 1.5)


def printed_widths(sections: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Measure the span that differs from the paper beside it. Cross-sections of one line share a width."""
    inks = sections[..., : len(INKS)].astype(np.float32)
    _, groups = np.unique(lines, return_inverse=True)
    sums = np.tile(20 * inks.mean(axis=0), (groups.max() + 1, 1, 1))  # a short stretch leans on the class's mean
    np.add.at(sums, groups, inks)
    folded = sums[:, HALF_WIDTH:] + sums[:, HALF_WIDTH::-1]
    contrast = np.linalg.norm(folded - folded[:, -3:].mean(axis=1, keepdims=True), axis=2)
    half = contrast.max(axis=1, keepdims=True) / 2
    last = np.minimum(HALF_WIDTH - (contrast >= half)[:, ::-1].argmax(axis=1), HALF_WIDTH - 1)[:, None]
    inner, outer = (np.take_along_axis(contrast, last + step, axis=1) for step in (0, 1))
    return 2 * (last + np.clip((inner - half) / np.maximum(inner - outer, 1e-6), 0.01, 1))[groups, 0]
