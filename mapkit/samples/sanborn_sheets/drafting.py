"""Draft a lot in ink and wash: its buildings with their marks, or something colored that is no building."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import shapely
from affine import Affine
from shapely import LineString, Point, Polygon, box

from mapkit.features.selection import line_parts
from mapkit.samples.sanborn_sheets.lettering import Hand
from mapkit.samples.sanborn_sheets.town import LOT_DEPTH, Building, Part
from mapkit.sheets.frame import transformed

_BLOTTED = 0.04
_USES = {
    "dwelling": ("D", "D", "D", "D.", "D.", "D.", "D.", "Dwg", "Dwg.", "Dw'g", "Dw'g", "Dw'g", "Dw'g"),
    "flat": ("F", "F", "F."),
    "store": ("S", "S", "S."),
    "auto": ("A", "A", "A.", "Auto"),
}
_WORDS = [
    "Gro.", "Sal.", "Drugs", "Bank", "Vac.", "Hotel", "Shed", "Ice Ho.", "Ware Ho.", "Coal", "Wood Ho.", "Church",
    "School", "Office", "Off.", "Meat", "Barber", "Tailor", "Hardw.", "Mill", "Storage", "Lumber", "Paints",
    "Laundry", "Kitchen", "Hall", "W.C.", "P.O.", "B.& S.", "D.G.", "Gen'l", "Carp'r", "Bakery", "Livery", "Hen Ho.",
    "Furne", "Cobbler", "Print'g", "Millinery", "Rest.", "Old", "Public", "Engine", "Feed", "Wagon", "Fruit", "&c.",
    "Depot", "Foundry", "Smoke Ho.",
]  # fmt: skip


class Draft:
    """Collects a sheet's ink `strokes` by weight, its `washes`, and the true `marks` and solid `walls`, all in meters.

    What is drawn is given in a lot's own coordinates, which `place` takes to the sheet's. `figure` is
    the height of a story figure.
    """

    def __init__(self, rng: np.random.Generator, figure: float) -> None:
        self.rng, self.figure, self.hand = rng, figure, Hand.random(rng)
        self.place, self.turn = Affine.identity(), 0
        self.strokes: dict[float, list[np.ndarray]] = defaultdict(list)
        self.washes: list[tuple[str, Polygon]] = []
        self.marks: list[tuple[str, Polygon]] = []
        self.blots: list[Polygon] = []
        self.walls: list[LineString] = []
        self._inked: list[Polygon] = []

    def start_lot(self, place: Affine, width: float) -> None:
        """Move to another lot, and draw its lines and its number."""
        self.place, self._inked = place, []
        self.turn = 90 * int(self.rng.integers(4))
        if self.rng.random() < 0.3:
            self.hand = Hand.random(self.rng)
        self.line(box(0, 0, width, LOT_DEPTH).exterior, self.rng.choice([0.8, 0.8, 1]))
        self.letter(self._number(), Point(width / 2, -1.2 * self.figure), turn=0)
        if self.rng.random() < 0.25:  # the street's name
            spot = Point(width / 2, -self.rng.uniform(5, 7))
            self.letter(self._words(1).upper(), spot, self.rng.uniform(1.5, 2.8), 0, self.rng.choice([2, 3]))

    def buildings(self, buildings: list[Building]) -> None:
        """Draw a lot's buildings."""
        rng, every = self.rng, [part for building in buildings for part in building]
        openings, unsolid = [], []
        for building in buildings:
            for one, other in itertools.combinations(building, 2):
                shared = shapely.line_merge(
                    shapely.multilinestrings(line_parts([one.shape.intersection(other.shape)])[0])
                )
                if shared.length > 2.5 and not (one.open or other.open) and (kind := rng.random()) < 0.7:
                    unsolid.append(shared.buffer(0.05, cap_style="flat"))
                    door = shared.interpolate(rng.uniform(0.3, 0.7), normalized=True).buffer(rng.uniform(0.3, 0.6))
                    openings.append(door if kind < 0.55 else unsolid[-1])
                    if kind >= 0.55:
                        self.line(shared, dashed=True)
        closed = shapely.union_all([part.shape.boundary for part in every if not part.open])
        self.line(closed.difference(shapely.union_all(openings)) if openings else closed, rng.choice([1, 1, 1, 1.3]))
        gallery = shapely.union_all([part.shape for part in every if part.numbered])
        porches = [part.shape.boundary for part in every if part.open and not part.numbered]
        rims = shapely.union_all([*porches, *([] if gallery.is_empty else [gallery.boundary])])
        self.line(rims.difference(closed.buffer(0.05)), dashed=True)
        walls = shapely.union_all([closed, rims])
        self.walls += list(
            transformed(line_parts([walls.difference(shapely.union_all(unsolid)) if unsolid else walls])[0], self.place)
        )
        for part in every:
            self.wash(part.material, part.shape)
            self._furnish(part)
        for part in every:  # a platform has no wash
            left, _, right, back = part.core.bounds
            platform = box(left, back, right, back + rng.uniform(1.5, 4))
            if (
                rng.random() < 0.08
                and not shapely.intersects(platform.buffer(-0.1), [one.shape for one in every]).any()
            ):
                self.line(platform.boundary, dashed=True)
                self.letter(self._words(1) if rng.random() < 0.5 else self._number(), platform.centroid, 0.8, 0)
        if rng.random() < 0.3:  # the name of a subdivision straggles over everything
            spot = Point(rng.uniform(0, 12), rng.uniform(0, LOT_DEPTH))
            self.letter(str(rng.choice(list("BEILNORSTUV"))), spot, rng.uniform(1.6, 2.2), rng.uniform(0, 360), 1.6)

    def water(self, width: float) -> None:
        """A stream, a pond or cisterns."""
        rng = self.rng
        along = np.linspace(0, LOT_DEPTH, 14)
        stream = LineString(np.column_stack([width / 2 + rng.normal(0, 0.5, 14).cumsum(), along]))
        band = (
            stream.buffer(rng.uniform(1, 5), single_sided=True)
            if rng.random() < 0.7
            else stream.buffer(rng.uniform(1, 4))
        )
        self.wash("water", band.buffer(0))
        self.line(stream if rng.random() < 0.6 else band.boundary)
        for _ in range(4):
            cistern = Point(rng.choice([2, width - 2]), rng.uniform(2, LOT_DEPTH - 2)).buffer(rng.uniform(0.7, 2))
            self.wash("water", cistern)
            self.line(cistern.boundary, dashed=rng.random() < 0.3)
            self.letter("Cist.", Point(cistern.centroid.x, cistern.bounds[3] + self.figure), 0.7)

    def key_map(self, width: float) -> None:
        """Blocks of the whole town, colored by sheet, with streets between."""
        rng, color = self.rng, str(self.rng.choice(["frame", "brick", "stone", "special"]))
        size, street = rng.uniform(6, 15, 2), rng.uniform(1, 2.2)
        corners = (
            np.mgrid[1 : width - size[0] : size[0] + street, 1 : LOT_DEPTH - size[1] : size[1] + street]
            .reshape(2, -1)
            .T
        )
        blocks = shapely.box(*corners.T, *(corners + size).T)
        for block in blocks:
            self.line(block.boundary, 0.8)
            self.letter(
                str(rng.integers(1, 40)), block.centroid, rng.choice([0.8, 1, 1.3, 3]), weight=rng.choice([1, 2])
            )
            for _ in range(rng.integers(8) * (rng.random() < 0.5)):  # landmarks, and their names
                spot = Point(rng.uniform(block.bounds[:2], block.bounds[2:]))
                self.letter(self._words(1), spot, rng.uniform(0.4, 0.7))
                self.line(spot.buffer(rng.uniform(0.3, 0.9)).envelope.boundary, rng.choice([1, 2]))
        for washed in (
            blocks
            if rng.random() < 0.5
            else [shapely.union_all(blocks).envelope.buffer(street / 2, join_style="mitre")]
        ):
            self.wash(color, washed)

    def notes(self, width: float) -> None:
        """A legend with its swatches, unwashed lumber piles, and a rule."""
        rng = self.rng
        for row in np.arange(3, LOT_DEPTH / 2, 1.7 * self.figure):
            self.letter(self._words(2), Point(width / 2 + 2, row), rng.uniform(0.6, 1), 0)
            if rng.random() < 0.4:
                self.wash(
                    str(rng.choice(["frame", "brick", "stone", "special"])),
                    box(1, row - 0.6, rng.uniform(4, width), row + 0.6),
                )
        for row in np.arange(LOT_DEPTH / 2 + 2, LOT_DEPTH - 6, 7):
            pile = box(2, row, rng.uniform(6, width - 1), row + rng.uniform(2, 6))
            self.line(pile.boundary, dashed=rng.random() < 0.6)
            self.letter(self._words(1), pile.centroid, 0.8, 0)
        self.line(LineString([(0, 0), (0, LOT_DEPTH)]), rng.choice([3, 7]))

    def line(self, lines: shapely.Geometry, weight: float = 1, dashed: bool = False) -> None:
        """Ink lines."""
        for line in line_parts([shapely.line_merge(shapely.multilinestrings(line_parts([lines])[0]))])[0]:
            if dashed:
                dash, gap = self.figure * self.rng.uniform((0.3, 0.15), (1.2, 0.55))
                starts = np.arange(0, line.length, dash + gap)[:, None] + (0, dash / 2, dash)
                self._ink(shapely.get_coordinates(line.interpolate(starts.ravel())).reshape(-1, 3, 2), weight)
            else:
                self._ink([shapely.get_coordinates(line)], weight)

    def wash(self, color: str, shape: Polygon) -> None:
        """Color an area."""
        self.washes.append((color, transformed(shape, self.place)))

    def letter(self, text: str, center: Point, size: float = 1, turn: float | None = None, weight: float = 0.9) -> None:
        """Letter a text that is no mark."""
        self._ink([stroke + center.coords[0] for stroke in self._written(text, size, turn)], weight)

    def _furnish(self, part: Part) -> None:
        rng, (left, top, right, bottom) = self.rng, part.core.bounds
        if part.numbered:
            self.letter(self._number(), part.core.centroid, turn=180 * int(rng.integers(2)))
            self._ink([np.array([(left - 0.7, y), (left + 0.7, y)]) for y in -0.4 * np.arange(1, rng.integers(5))], 1)
            return
        if part.use == "stable":
            self._ink(
                [np.array([(left, top), (right, bottom)]), np.array([(left, bottom), (right, top)])],
                rng.choice([0.8, 1]),
            )
            self.marks.append(("stable", transformed(part.core, self.place)))
        elif part.use and part.core.area > 50 and rng.random() < 0.07:  # a mansard roof
            self.line(part.core.buffer(-rng.uniform(0.8, 1.3), join_style="mitre").boundary, 0.8, dashed=True)
        if part.material != "frame" and rng.random() < 0.5:  # windows
            for y in np.arange(top + 1, bottom - 1, rng.uniform(1.5, 4)):
                self._ink([np.array([(x - 0.45, y), (x + 0.45, y + rng.choice([0, 0.5]))]) for x in (left, right)], 0.9)
        corners = rng.permutation(
            [(0, 0), (0, 1), (1, 0), (1, 1)] if part.use != "stable" else [(0.5, 0), (0.5, 1), (0, 0.5), (1, 0.5)]
        )
        whole, half = divmod(part.stories or 0, 1)
        figure = f"{whole:.0f}{'½' * bool(half)}" + str(rng.choice(["", "B", "&B"], p=(0.92, 0.04, 0.04)))
        sizes = rng.uniform(0.8, 1.2) * np.array([1, 0.8, 0.6]) * (0.75 if part.core.area < 8 else 1)
        if not any(
            self._mark(f"{part.stories:g}", figure, part.core, corners[0], size) for size in sizes if part.stories
        ):
            part.stories = None
        roof = str(rng.choice(["x", "x", "x", "o", "."]))
        self._mark(
            None, roof, part.core, corners[1], rng.uniform(0.6, 1.5 if roof == "x" else 1.1), 4 if roof == "." else 1
        )
        if part.use in _USES:
            # The letter often stands right beside the figure.
            toward = np.linspace(0.1, 0.6, 8) if rng.random() < 0.5 else rng.uniform(0.3, 0.9, 8)
            way = rng.dirichlet((1, 1)) * 1.5 * (1 - 2 * corners[0])
            spots = ((np.clip(corners[0] + step * way, 0, 1), str(rng.choice(_USES[part.use]))) for step in toward)
            if not any(self._mark(part.use, text, part.core, spot, rng.uniform(0.85, 1.45)) for spot, text in spots):
                part.use = None
        elif part.use == "other" or (part.use == "stable" and rng.random() < 0.1):
            sizes = rng.uniform(0.7, 1.4) * np.array([1, 1, 0.8, 0.8, 0.6, 0.6])
            lettered = [
                self._mark("other", self._words(1), part.core, (0.5, rng.random()), size, spill=1.3)
                for size in sizes[:: rng.integers(1, 3)]
            ]
            part.use = part.use if any(lettered) or part.use == "stable" else None

    def _mark(
        self,
        name: str | None,
        text: str,
        core: Polygon,
        spot: Iterable[float],
        size: float,
        weight: float = 0.9,
        spill: float = 1,
    ) -> bool:
        """Letter a mark at a spot, from (0, 0) to (1, 1), of the room left in a rectangle. Tells if it is legible."""
        low, high = np.reshape(core.bounds, (2, 2))
        strokes = self._written(text, max(size, 0.5), None)
        extent = np.ptp(np.vstack(strokes), axis=0)
        if (extent > spill * (high - low) - 0.15).any():
            return False
        room = np.maximum(high - low - extent - self.figure * self.rng.uniform(0.15, 0.8, 2), 0)
        center = (low + high) / 2 + (np.array(spot) - 0.5) * room
        bounds = box(*center - extent / 2, *center + extent / 2).buffer(0.08 * self.figure, join_style="mitre")
        if shapely.intersects(bounds, self._inked).any():
            return False
        self._inked.append(bounds)
        self._ink([stroke + center for stroke in strokes], weight * self.rng.choice([0.8, 1, 1, 1.25]))
        if name and self.rng.random() < _BLOTTED:
            self.blots.append(transformed(bounds, self.place))
            return False
        if name:
            self.marks.append((name, transformed(bounds, self.place)))
        return True

    def _written(self, text: str, size: float, turn: float | None) -> list[np.ndarray]:
        angle = np.radians((self.turn if turn is None else turn) + self.rng.normal(0, 3))
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        return [stroke @ rotation for stroke in self.hand.write(self.rng, text, size * self.figure)]

    def _ink(self, strokes: Iterable[np.ndarray], weight: float) -> None:
        matrix = np.reshape(self.place[:6], (2, 3))
        self.strokes[weight] += [stroke @ matrix[:, :2].T + matrix[:, 2] for stroke in strokes]

    def _number(self) -> str:
        return str(self.rng.integers(10, 999)) + "½" * (self.rng.random() < 0.15)

    def _words(self, count: int) -> str:
        words = " ".join(self.rng.choice(_WORDS, count))
        return words.upper() if self.rng.random() < 0.4 else words
