"""Tell a symbol's own ink from the others that are printed over it."""

from dataclasses import dataclass

import cv2
import numpy as np

from mapkit.errors import FeatureError

_DENSITIES = np.log(np.arange(256, dtype=np.float32) + 16)  # the offset tames the noise in black
_RIM = 3  # pixels
_FAINTEST = 0.21  # the least darkness of print; paper grain and stains have less
_HUE_TOLERANCE = 0.25  # the tangent of the angle between two inks' densities, past which they are different inks


@dataclass(frozen=True)
class Ink:
    """An ink's `hue`, a unit vector of RGB densities, and its `strength` in a symbol of `size` pixels."""

    hue: np.ndarray
    strength: float
    size: int

    @classmethod
    def of(cls, pictures: list[np.ndarray], size: int) -> "Ink":
        """Find the main ink of some symbols, from RGB pictures that have `size` pixels to spare around each."""
        inked, votes = [], []
        for image in pictures:
            own = densities(image, size)[size - _RIM : _RIM - size, size - _RIM : _RIM - size]
            darkness = np.linalg.norm(own, axis=2)
            # Ink that goes on outside the box is another feature's, however dark it is.
            vote = np.pad(np.ones(np.subtract(darkness.shape, 2 * _RIM)), _RIM, constant_values=-2)
            printed = darkness >= _FAINTEST
            if printed[vote > 0].mean() > 0.02:
                inked.append(own[printed])
                votes.append(vote[printed])
        if not inked:
            raise FeatureError("A seed lies on blank paper. Draw each box closely around one printed symbol.")
        samples, vote = np.vstack(inked), np.concatenate(votes)
        hues, inside = samples / np.linalg.norm(samples, axis=1, keepdims=True), vote > 0
        # The commonest hue, not the mean, which a contour or a letter across the seed would shift.
        alike = np.linalg.norm(hues[inside][:: inside.sum() // 200 + 1, None] - hues, axis=2) < _HUE_TOLERANCE / 2
        main = samples[alike[(alike @ vote).argmax()] & inside]
        hue = main.mean(axis=0) / np.linalg.norm(main.mean(axis=0))
        return cls(hue, float(np.quantile(main @ hue, 0.95)), size)

    def separate(self, image: np.ndarray) -> np.ndarray:
        """Take an RGB picture to (rows, columns, 2) float32 from 0 to 1: this ink, and the others."""
        density = densities(image, self.size)
        along = cv2.transform(density, self.hue[None])
        squared = cv2.transform(density * density, np.ones((1, 3)))
        # JPEG smears color, so hue is judged over a few pixels.
        off_hue, on_hue = (cv2.GaussianBlur(energy, (0, 0), 0.8) for energy in (squared - along**2, along**2))
        own = 1 / (1 + (off_hue / (_HUE_TOLERANCE**2 * on_hue + 1e-3)) ** 2)
        amount = np.minimum(np.sqrt(squared) / self.strength, 1)
        return cv2.merge([amount * own, amount * (1 - own)])


def densities(image: np.ndarray, size: int) -> np.ndarray:
    """How much darker each band is than the paper or the tint nearby. Densities of overprinted inks add up."""
    even = cv2.medianBlur(image, 5)  # a screened or dithered tint has white specks, which are not its color
    paper = cv2.morphologyEx(even, cv2.MORPH_CLOSE, np.ones((size | 1, size | 1), np.uint8))
    return cv2.LUT(paper, _DENSITIES) - cv2.LUT(cv2.min(image, paper), _DENSITIES)
