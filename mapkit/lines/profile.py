"""Learn a line's cross-section from strips along it, and score where else the strips look like that."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

P = dict(shrink=0.1, square=True, lo=-1.0, hi=1.5, mid=0.5)
HALF_WIDTH = 12  # pixels of cross-section on each side of the middle
ALONG = np.arange(-3.0, 4.0)  # the offsets along the line that a strip is made from
INKS = np.array([[1, 1, 1], [2, -2, 0], [1, 1, -2]], np.float32) / 3  # lightness, red-green, yellow-blue
_BACKGROUND_SAMPLES = 6000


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


class Strips:
    """Described strips of one class of line, with the statistics of the print around it."""

    def __init__(self, described: np.ndarray) -> None:
        self.described = described
        sample = described[:: len(described) // 2000 + 1].astype(np.float32)
        self.center = sample.mean(axis=(0, 1))
        self.scale = sample.std(axis=(0, 1)) + 3  # the floor keeps noise in an unused ink small
        rng = np.random.default_rng(0)
        rows = rng.integers(len(described), size=_BACKGROUND_SAMPLES)
        sections = self.sections(rows, rng.integers(-self.reach, self.reach + 1, _BACKGROUND_SAMPLES))
        self.mean, self.covariance = sections.mean(axis=0), np.cov(sections.T)

    @property
    def reach(self) -> int:
        """The largest sideways offset that has a whole cross-section."""
        return self.described.shape[1] // 2 - HALF_WIDTH

    def features(self, described: np.ndarray) -> np.ndarray:
        """Standardize, and add squares so that "more of the same ink" need not mean "more like the line"."""
        plain = (described.astype(np.float32) - self.center) / self.scale
        return np.concatenate([plain, np.sqrt(1 + plain**2) * P["square"]], axis=-1)

    def across(self, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """The (N, 2 * HALF_WIDTH + 1, 4) cross-sections of some strips at sideways offsets."""
        first = np.clip(np.rint(offsets).astype(int), -self.reach, self.reach) + self.reach
        return self.described[rows[:, None], first[:, None] + np.arange(2 * HALF_WIDTH + 1)]

    def sections(self, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Cross-sections as feature vectors, folded about their middle: a guide's direction means nothing."""
        features = self.features(self.across(rows, offsets))
        return (features[:, HALF_WIDTH:] + features[:, HALF_WIDTH::-1]).reshape(len(rows), -1)


@dataclass(frozen=True)
class Profile:
    """A linear discriminant on folded cross-sections. The line scores `separation` standard deviations above the rest."""

    weights: np.ndarray
    separation: float

    @classmethod
    def guesses(cls, strips: Strips) -> Iterator["Profile"]:
        """Every ridge shape, dark and light, in every ink."""
        for ridge in RIDGES[:, HALF_WIDTH:] * np.r_[0.5, np.ones(HALF_WIDTH)]:
            for ink in np.eye(len(strips.mean) // (HALF_WIDTH + 1))[: len(INKS)]:
                weights = np.outer(ridge, ink).ravel()
                weights /= np.sqrt(weights @ strips.covariance @ weights + 1e-2)
                yield from (cls(weights, 2.0), cls(-weights, 2.0))

    @classmethod
    def fit(cls, strips: Strips, rows: np.ndarray, offsets: np.ndarray) -> "Profile":
        """Learn to tell the cross-sections at `offsets` from all the others."""
        difference = strips.sections(rows, offsets).mean(axis=0) - strips.mean
        shrinkage = P["shrink"] + 30 / len(rows)
        weights = np.linalg.solve(strips.covariance + shrinkage * np.eye(len(difference)), difference)
        weights /= np.sqrt(weights @ strips.covariance @ weights + 1e-2)
        return cls(weights, float(weights @ difference))

    def deviations(self, strips: Strips, rows: np.ndarray) -> np.ndarray:
        """Score every sideways offset of some strips, in standard deviations of the print around."""
        half = self.weights.reshape(HALF_WIDTH + 1, -1)
        kernel = np.vstack([half[:0:-1], 2 * half[:1], half[1:]]).astype(np.float32)
        scores = []
        for some in np.array_split(rows, len(rows) // 4096 + 1):
            by_tap = sliding_window_view(strips.features(strips.described[some]) @ kernel.T, len(kernel), axis=1)
            scores.append(np.trace(by_tap, axis1=2, axis2=3))
        return np.vstack(scores) - np.float32(self.weights @ strips.mean)

    def evidence(self, strips: Strips, rows: np.ndarray) -> np.ndarray:
        """Score every offset from about -1 (background) to 1 (the line). The cap keeps bold lettering from winning."""
        typical = max(self.separation, 1.5)
        return np.clip(2 * self.deviations(strips, rows) / typical - 1, P["lo"], P["hi"])


def printed_widths(sections: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Measure, for each of `count` groups of cross-sections, the span that differs from the paper beside it."""
    inks = sections[..., : len(INKS)].astype(np.float32)
    sums = np.tile(20 * inks.mean(axis=0), (count, 1, 1))  # a short stretch leans on the class's mean
    np.add.at(sums, groups, inks)
    folded = sums[:, HALF_WIDTH:] + sums[:, HALF_WIDTH::-1]
    contrast = np.linalg.norm(folded - folded[:, -3:].mean(axis=1, keepdims=True), axis=2)
    half = contrast.max(axis=1, keepdims=True) / 2
    last = np.minimum(HALF_WIDTH - (contrast >= half)[:, ::-1].argmax(axis=1), HALF_WIDTH - 1)[:, None]
    inner, outer = (np.take_along_axis(contrast, last + step, axis=1) for step in (0, 1))
    return 2 * (last + np.clip((inner - half) / np.maximum(inner - outer, 1e-6), 0.01, 1))[:, 0]
