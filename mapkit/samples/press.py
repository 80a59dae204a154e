"""Print plates on paper, let it age, and scan it."""

import cv2
import numpy as np

from mapkit.samples.landscape import smooth_noise
from mapkit.samples.plates import Plate

_INKS = {
    "green": (205, 232, 180),
    "brown": (190, 130, 85),
    "purple": (170, 100, 165),
    "blue": (60, 140, 205),
    "red": (220, 95, 85),
    "black": (38, 36, 38),
}
_MISREGISTRATION = 1.0  # pixels; the black plate is the reference


def print_and_scan(rng: np.random.Generator, plates: dict[str, Plate]) -> np.ndarray:
    """Return the (rows, columns, 3) uint8 scan."""
    size = plates["black"].ink.shape[1], plates["black"].ink.shape[0]
    paper = np.array([246, 240, 224]) + rng.normal(0, 3) + rng.normal(0, 2, 3)
    stains = np.clip(smooth_noise(rng, size, 260) - 1, 0, 1) + 0.08 * smooth_noise(rng, size, 500)
    bands = [np.float32(tone) - stains * depth for tone, depth in zip(paper, (14, 24, 44), strict=True)]
    wear = np.clip(0.88 + 0.09 * smooth_noise(rng, size, 70), 0.55, 1) / 255
    for name, plate in plates.items():
        slip = rng.uniform(-1, 1, 2) * _MISREGISTRATION * (name != "black")
        cover = cv2.warpAffine(plate.ink, np.column_stack([np.eye(2), slip]), size) * wear
        for band, tone in zip(bands, np.array(_INKS[name]) + rng.normal(0, 6, 3), strict=True):
            band *= 1 - cover * np.float32(1 - tone / 255)
    scan = cv2.GaussianBlur(cv2.merge(bands), (0, 0), rng.uniform(0.5, 0.8))
    scan += 3 * rng.standard_normal(scan.shape, np.float32)
    _, jpeg = cv2.imencode(".jpg", scan.clip(0, 255).astype(np.uint8)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 78])
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[..., ::-1]
