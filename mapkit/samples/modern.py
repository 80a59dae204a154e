"""Make the modern layer of a synthetic sheet: misaligned, generalized and out of date."""

import numpy as np
import shapely
from shapely import LineString, Polygon

from mapkit.features.network import Network
from mapkit.samples.landscape import blobs, random_point, wander

_ABANDONED = 0.15  # of the length, at most
_BUILT_SINCE = 0.07  # of the length, about
_WOBBLE = 2.5


class Distortion:
    """A shift of 6 to 12 pixels plus a smooth wobble. It depends on position alone, so junctions hold."""

    def __init__(self, rng: np.random.Generator) -> None:
        angle = rng.uniform(0, 2 * np.pi)
        self.shift = rng.uniform(6, 12) * np.array([np.cos(angle), np.sin(angle)])
        self.waves = rng.normal(0, 1 / 110, (2, 6))
        self.phases = rng.uniform(0, 2 * np.pi, 6)
        self.sizes = rng.normal(0, _WOBBLE / np.sqrt(3), (6, 2))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points + self.shift + np.sin(points @ self.waves + self.phases) @ self.sizes


def split_at_junctions(lines: list[LineString]) -> np.ndarray:
    """Cut lines so that each runs from one junction or end to the next."""
    network = Network.from_lines(np.array(lines, object))
    return network.chains().lines(network.points)


def modernize(
    rng: np.random.Generator, lines: np.ndarray, face: Polygon, distortion: Distortion
) -> tuple[np.ndarray, np.ndarray]:
    """Return a modern survey of one class's lines, and which of its lines the sheet shows."""
    lines = rng.permutation(lines)
    lengths = shapely.length(lines)
    kept = lines[np.cumsum(lengths) > _ABANDONED * lengths.sum()]
    length = max(0.2 * min(np.sqrt(face.area), 1500), 8)
    new = [
        LineString(wander(rng, random_point(rng, face), rng.uniform(0, 2 * np.pi), length, 0.01))
        for _ in range(max(round(_BUILT_SINCE * lengths.sum() / length), 1))
    ]
    modern = shapely.simplify(shapely.transform(np.array([*kept, *new], object), distortion), 1.5)
    return modern, np.arange(len(modern)) < len(kept)


def modernize_areas(
    rng: np.random.Generator, areas: list[Polygon], face: Polygon, distortion: Distortion
) -> np.ndarray:
    """Survey one class's areas anew. A quarter have gone, the rest have shrunk or grown, and one is new."""
    kept = rng.permutation(np.array(areas, object))[len(areas) // 4 :]
    changed = shapely.buffer(kept, rng.uniform(-12, 8, len(kept)))
    modern = shapely.transform(
        np.array([*changed[shapely.area(changed) > 0], *blobs(rng, face, 1)], object), distortion
    )
    return shapely.simplify(modern, 3)
