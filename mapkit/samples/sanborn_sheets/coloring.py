"""Put a draft on paper, color it by hand, let it age, and scan it."""

import math

import cv2
import numpy as np
import shapely

from mapkit.samples.landscape import smooth_noise
from mapkit.samples.plates import Plate
from mapkit.samples.sanborn_sheets.drafting import Draft

# The share of the light that each wash lets through, in its usual tints. A sheet gets a blend, stronger or weaker.
WASHES = {
    "frame": ((0.99, 0.95, 0.66), (0.99, 0.91, 0.62), (0.97, 0.96, 0.72)),
    "brick": ((0.96, 0.74, 0.77), (0.98, 0.72, 0.7), (0.93, 0.72, 0.8)),
    "stone": ((0.62, 0.8, 0.92), (0.6, 0.75, 0.84), (0.72, 0.83, 0.98)),
    "iron": ((0.76, 0.77, 0.79), (0.72, 0.72, 0.73), (0.78, 0.78, 0.75)),
    "adobe": ((0.82, 0.69, 0.54), (0.8, 0.7, 0.6), (0.87, 0.72, 0.54)),
    "special": ((0.5, 0.7, 0.66), (0.66, 0.84, 0.64), (0.58, 0.78, 0.7)),
}
BROWNING = (16, 28, 48)  # what age takes from red, green and blue


def tint(rng: np.random.Generator, material: str) -> np.ndarray:
    """Mix one batch of a material's wash."""
    return (rng.dirichlet(np.full(3, 0.6)) @ WASHES[material] * np.exp(rng.normal(0, 0.012, 3))) ** _strength(
        rng, material
    )


def _strength(rng: np.random.Generator, material: str) -> float:
    """Choose how strong a wash is. Yellow fades the most."""
    return np.exp(rng.uniform(np.log(0.16 if material == "frame" else 0.3), np.log(1.25)))


def color_and_scan(
    rng: np.random.Generator, draft: Draft, size: tuple[int, int], pixels_per_meter: float
) -> np.ndarray:
    """Return the (rows, columns, 3) uint8 scan."""
    figure = draft.figure * pixels_per_meter
    browning = np.clip(smooth_noise(rng, size, 30 * figure) - rng.uniform(-0.3, 0.9), 0, 1.3) * rng.uniform(0.2, 1)
    smudges = np.clip(smooth_noise(rng, size, 6 * figure) - 1.7, 0, 1)
    paper = np.array([236, 232, 221]) + rng.normal(0, 6) + rng.normal(0, 1, 3) + rng.normal(0, 1) * np.array([3, 0, -6])
    light = (
        np.float32(paper)
        - browning[..., None] * np.float32(np.add(BROWNING, rng.uniform(0, 14)))
        - 50 * smudges[..., None]
    )
    light *= _washes(rng, draft, size, pixels_per_meter)

    wear = np.clip(
        rng.uniform(0.75, 1) + 0.1 * smooth_noise(rng, size, 4 * figure) + 0.1 * smooth_noise(rng, size, figure / 3),
        0.3,
        1,
    )
    ink = _ink(draft, size, pixels_per_meter, figure * rng.uniform(0.05, 0.14)) * wear
    for blot in draft.blots:
        left, top, right, bottom = (np.array(blot.bounds) * pixels_per_meter + (0, 0, 1, 1)).astype(int).clip(0)
        if (smeared := ink[top:bottom, left:right]).size:
            smeared[:] = (
                cv2.GaussianBlur(smeared, (0, 0), figure * rng.uniform(0.25, 0.6)) * rng.uniform(0.6, 2.5)
            ).clip(max=1)
    light += ink[..., None] * (np.float32(np.array([55, 48, 46]) + rng.normal(0, 10) + rng.normal(0, 4, 3)) - light)
    scan = cv2.GaussianBlur(light, (0, 0), rng.uniform(0.3, 0.8))
    scan += rng.uniform(0.5, 3.5) * rng.standard_normal((*scan.shape[:2], 1), np.float32)
    _, jpeg = cv2.imencode(
        ".jpg", scan.clip(0, 255).astype(np.uint8)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(60, 96))]
    )
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)[..., ::-1]


def _washes(rng: np.random.Generator, draft: Draft, size: tuple[int, int], pixels_per_meter: float) -> np.ndarray:
    """Give the share of the light that the washes let through. They stray a little from their outlines."""
    tints = {material: tint(rng, material) for material in WASHES} | {"water": tint(rng, "stone")}
    through = np.full((*size[::-1], 3), 255, np.uint8)
    figure, slip = draft.figure * pixels_per_meter, rng.normal(0, 0.05 * draft.figure, 2)
    for material, shape in draft.washes:
        color = (255 * tints[material] ** np.exp(rng.normal(0, 0.13))).clip(0, 255).tolist()
        rings = shapely.get_rings(shapely.get_parts(shape.buffer(-0.4 / pixels_per_meter, join_style="mitre")))
        outlines = [
            (shapely.get_coordinates(ring) + slip + rng.normal(0, 0.04 * draft.figure, 2)) * pixels_per_meter
            for ring in rings
        ]
        cv2.fillPoly(through, [np.rint(8 * (outline - 0.5)).astype(np.int32) for outline in outlines], color, shift=3)
    mottle = 1 + 0.1 * smooth_noise(rng, size, 3 * figure) + 0.04 * smooth_noise(rng, size, figure / 2)
    return 1 - (1 - cv2.GaussianBlur(through, (0, 0), 0.06 * figure) / np.float32(255)) * mottle[..., None]


def _ink(draft: Draft, size: tuple[int, int], pixels_per_meter: float, pen: float) -> np.ndarray:
    """Give the share of each pixel that is inked. A fine pen is drawn larger, and shrunk."""
    finer = math.ceil(3.5 / pen)
    plate = Plate((size[0] * finer, size[1] * finer))
    for weight, strokes in draft.strokes.items():
        plate.stroke([stroke * pixels_per_meter * finer for stroke in strokes], max(round(weight * pen * finer - 1), 1))
    return cv2.resize(plate.ink, size, interpolation=cv2.INTER_AREA) / np.float32(255)
