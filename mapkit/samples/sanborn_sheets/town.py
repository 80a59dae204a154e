"""Invent buildings, lot by lot. Coordinates are meters from a lot's front left corner, y away from the street."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely import Polygon, box

LOT_DEPTH = 40.0
_MATERIALS = ("frame", "brick", "stone", "iron", "adobe", "special")
_HOUSE_ODDS, _SHOP_ODDS = (0.66, 0.16, 0.07, 0.04, 0.04, 0.03), (0.3, 0.45, 0.1, 0.05, 0.03, 0.07)


@dataclass
class Part:
    """A part of a building. Its marks are lettered in the rectangle `core`. An `open` one has a dashed outline."""

    core: Polygon
    material: str
    stories: float | None
    use: str | None = None
    open: bool = False
    shape: Polygon = field(default=None)
    numbered: bool = False  # a gallery, which has house numbers on it

    def __post_init__(self) -> None:
        self.shape = self.shape or self.core


Building = list[Part]


def homestead(rng: np.random.Generator, width: float) -> list[Building]:
    """A house with its wings and porches, and outbuildings behind it."""
    material, breadth = str(rng.choice(_MATERIALS, p=_HOUSE_ODDS)), rng.uniform(5, min(11, width - 4))
    left, front = rng.uniform(1.5, width - breadth - 1.5), rng.uniform(2.5, 4.5)
    use = str(rng.choice(["dwelling", "flat", "other", "store"], p=(0.62, 0.16, 0.12, 0.1)))
    house = [Part(box(left, front, left + breadth, front + rng.uniform(6, 12)), material, _stories(rng), use)]
    for _ in range(rng.integers(3)):
        house[0].shape = _with_bay(rng, house[0])
    for _ in range(rng.integers(4)):
        wing = _beside(rng, house[rng.integers(len(house))].core, rng.uniform(3, 7), rng.uniform(3, 8))
        _add(house, Part(wing, material if rng.random() < 0.7 else "frame", rng.choice([1, 1, 1.5, 2])), width)
    for _ in range(rng.integers(4)):
        porch = _beside(rng, house[rng.integers(len(house))].core, rng.uniform(1.3, 2.8), rng.uniform(1.8, 9))
        _add(house, Part(porch, "frame", 1, open=rng.random() < 0.8), width)
    buildings = [house]
    for _ in range(7):
        yard = _outbuilding(rng, width)
        gap = rng.choice([0.35, 0.6, 1.2])
        if not any(part.shape.dwithin(other.shape, gap) for part in yard for built in buildings for other in built):
            buildings.append(yard)
    return buildings


def shops(rng: np.random.Generator, width: float) -> list[Building]:
    """A row that shares its walls, perhaps behind one gallery."""
    cuts = np.linspace(0, width, max(round(width / rng.uniform(5, 8.5)), 2) + 1)
    cuts[1:-1] += rng.uniform(-0.8, 0.8, len(cuts) - 2)
    material, depth, gallery = "brick", rng.uniform(10, 24), rng.uniform(2, 3.2) * (rng.random() < 0.5)
    row = []
    for left, right in itertools.pairwise(cuts):
        if rng.random() < 0.5:
            material, depth = str(rng.choice(_MATERIALS, p=_SHOP_ODDS)), rng.uniform(9, 26)
        use = str(rng.choice(["other", "store", "dwelling", "flat", "stable"], p=(0.5, 0.33, 0.06, 0.06, 0.05)))
        shop = [Part(box(left, 0, right, depth), material, _stories(rng), use)]
        for _ in range(rng.integers(3)):
            start = rng.choice([left, rng.uniform(left, right - 2.5)])
            back = shop[-1].core.bounds[3]
            annex = box(start, back, rng.choice([right, rng.uniform(start + 2, right)]), back + rng.uniform(2, 6))
            if annex.intersection(shop[-1].core).length > 1:
                shop.append(Part(annex, str(rng.choice(["frame", material])), 1, open=rng.random() < 0.3))
        if gallery:
            shop.append(Part(box(left, -gallery, right, 0), "frame", None, open=True, numbered=True))
        row.append(shop)
    return row


def works(rng: np.random.Generator, width: float) -> list[Building]:
    """A church, a school or a mill."""
    material = str(rng.choice(_MATERIALS, p=_SHOP_ODDS))
    hall = [Part(box(3, 3, rng.uniform(11, width - 2), rng.uniform(14, 33)), material, _stories(rng), "other")]
    hall[0].open = material == "frame" and rng.random() < 0.5
    hall[0].shape = _with_bay(rng, hall[0])
    for _ in range(rng.integers(5)):
        annex = _beside(rng, hall[rng.integers(len(hall))].core, rng.uniform(2, 7), rng.uniform(3, 12))
        _add(hall, Part(annex, str(rng.choice([material, "frame"])), _stories(rng), open=rng.random() < 0.2), width)
    return [hall]


def _stories(rng: np.random.Generator) -> float:
    return float(rng.choice([1, 1.5, 2, 2.5, 3, 4, 5, 6], p=(0.14, 0.27, 0.33, 0.09, 0.09, 0.04, 0.02, 0.02)))


def _outbuilding(rng: np.random.Generator, width: float) -> Building:
    use = rng.choice(["stable", "auto", "other", ""], p=(0.27, 0.15, 0.08, 0.5)) or None
    size = rng.uniform(3.6, 9, 2) if use else np.exp(rng.uniform(np.log(1.3), np.log(5.5), 2))
    left = np.clip(rng.uniform(-1.5, width - size[0] + 1.5), 0.3, width - size[0] - 0.3)
    front = min(rng.uniform(16, LOT_DEPTH), LOT_DEPTH - size[1])
    material = str(rng.choice(_MATERIALS, p=_HOUSE_ODDS))
    stories = rng.choice([1, 1.5, 2, 2]) if use == "stable" else rng.choice([1, 1, 1, 1, 1.5, 2])
    yard = [Part(box(left, front, left + size[0], front + size[1]), material, stories, use and str(use))]
    if not use and rng.random() < 0.15:
        yard[0].open = True
    elif size.min() > 3.5 and use != "stable" and rng.random() < 0.15:  # a bandstand or a silo
        yard[0].shape = yard[0].core.centroid.buffer(size.min() / 2, quad_segs=int(rng.choice([2, 8])))
        yard[0].core = yard[0].core.centroid.buffer(size.min() / 2.7).envelope
    elif rng.random() < (0.55 if use == "stable" else 0.35):
        lean_to = _beside(rng, yard[0].core, rng.uniform(1.5, 4), rng.uniform(2, 7))
        _add(yard, Part(lean_to, material, 1, open=rng.random() < 0.3), width)
    return yard


def _beside(rng: np.random.Generator, other: Polygon, depth: float, length: float) -> Polygon:
    """A rectangle against one side of another, often flush with a corner."""
    low, high = np.reshape(other.bounds, (2, 2))
    across, far = rng.integers(2, size=2)
    along = 1 - across
    length = min(length, high[along] - low[along] + 2 * (rng.random() < 0.15))
    corners = np.empty((2, 2))
    corners[:, across] = (high[across], high[across] + depth) if far else (low[across] - depth, low[across])
    share = rng.choice([0, 1, rng.random()])
    start = low[along] + share * (high[along] - length - low[along])
    corners[:, along] = start, high[along] if share == 1 else start + length
    return box(*corners.ravel())


def _with_bay(rng: np.random.Generator, part: Part) -> Polygon:
    bay = _beside(rng, part.core, rng.uniform(0.7, 1.4), rng.uniform(2.2, 4.5))
    if rng.random() < 0.6:
        bay = bay.intersection(part.core).centroid.buffer(rng.uniform(1.1, 1.5), quad_segs=int(rng.choice([2, 6])))
    return part.shape.union(bay)


def _add(building: Building, part: Part, width: float) -> None:
    overlaps = shapely.area(shapely.intersection(part.shape, [other.shape for other in building])).sum() > 1e-6
    if not overlaps and box(0.2, 0.2, width - 0.2, LOT_DEPTH).covers(part.shape):
        building.append(part)
