"""Hand-like lettering as pen strokes, so that no two letters are alike and no font is needed."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

# Strokes are parted by ";", and "~" makes one a curve. A point is two digits, x and y. Capitals run from 2 to 8.
_GLYPHS = {
    "0": ["~28 06 03 22 43 47 28"],
    "1": [
        "02 08",
        "02 08",
        "07 18 12",
        "06 28 22",
        "07 18 12;02 22",
        "08 28 12",
        "~06 17 28;28 22",
        "05 38 22",
        "06 38 22;12 32",
        "02 18",
    ],
    "2": [
        "~07 28 47 35 02;02 42",
        "~07 28 47 24 02;~02 13 32 43",
        "~16 07 28 47 35 02;02 42 43",
        "~17 38 47 25 02;02 32",
        "~07 28 37 02;02 42",
    ],
    "3": ["~07 28 47 25;~25 44 32 03", "08 48 25;~25 45 43 22 03", "~17 38 47 25;~25 34 22 03"],
    "4": ["32 38 04 54", "28 04 54;36 32"],
    "5": ["48 18 05;~05 26 44 32 03"],
    "6": ["~48 17 04 12 32 44 25 04"],
    "7": ["08 48 12", "07 08 48;~48 25 12"],
    "8": ["~25 07 28 47 25 03 22 43 25"],
    "9": ["~46 25 06 18 38 46 33 02"],
    "A": ["02 28 42;14 34", "02 38 52;14 44", "12 38 52;24 44;02 22;42 62"],
    "B": ["02 08;~08 38 47 25 05;~05 35 43 22 02"],
    "C": ["~47 28 06 03 22 43"],
    "D": [
        "02 08;~08 38 46 43 22 02",
        "22 28;~08 38 67 64 42 02",
        "12 18;~08 38 56 43 02",
        "38 32;~17 48 77 74 52 02",
        "~48 45 32 02;~02 32 63 77 48 16",
        "32 38;42 48;~08 58 76 63 02",
        "~38 34 22 03;~03 22 53 67 38 27",
        "~38 25 12;~17 38 67 54 32 02",
        "22 28;32 38;~18 48 66 53 02",
    ],
    "E": ["48 08 02 42;05 35"],
    "F": ["48 08 02;05 35", "57 58 08;18 12;15 35;02 22", "~07 28 58;28 22;15 45"],
    "G": ["~47 28 06 03 22 43 45;25 55"],
    "H": ["02 08;42 48;05 45"],
    "I": ["02 08", "12 18;02 22;08 28"],
    "X": ["02 48;08 42"],
    "K": ["02 08;48 04;15 42"],
    "L": ["08 02 42"],
    "M": ["02 08 33 68 62"],
    "N": ["02 08 42 48"],
    "O": ["~28 06 03 22 53 57 28"],
    "P": ["02 08;~08 38 47 35 05"],
    "R": ["02 08;~08 38 47 35 05;25 42"],
    "S": ["~47 28 07 25 43 22 03", "~46 38 17 35 43 22 04", "~48 28 17 34 22 02"],
    "T": ["08 48;28 22"],
    "U": ["~08 04 12 32 44 48"],
    "V": ["08 22 48"],
    "W": ["08 12 37 52 68"],
    "Y": ["08 25 48;25 22"],
    "a": ["~35 16 04 12 34;36 32"],
    "b": ["08 02;~04 26 34 22 03"],
    "c": ["~35 16 04 12 33"],
    "d": ["~35 16 04 12 34;38 32"],
    "e": ["~04 35 16 04 12 33"],
    "f": ["~38 17 12;06 36"],
    "g": [
        "~35 16 04 12 34;~36 32 20 01",
        "~35 16 04 13 35;~46 32 10 01 33",
        "~26 05 14 35 26;~14 03 32 20 01 12",
        "~46 26 04 12 44;~46 42 20 01",
    ],
    "h": ["08 02;~04 26 35 32"],
    "i": ["02 06;08 08"],
    "k": ["08 02;36 04 32"],
    "l": ["08 02"],
    "m": ["06 02;~05 16 25 22;~25 46 55 52"],
    "n": ["06 02;~04 26 35 32"],
    "o": ["~16 04 12 33 35 16"],
    "p": ["06 00;~04 26 34 22 03"],
    "r": ["06 02;~04 16 36"],
    "s": ["~35 16 05 33 12 03"],
    "t": ["~17 13 22;06 26"],
    "u": ["~06 03 12 34;36 32"],
    "v": ["06 12 36"],
    "w": ["06 12 25 32 46", "~06 02 25;~26 22 44 46", "~05 16 12 35;~36 32 54 56", "06 16 12 36 42 66 56"],
    "y": ["06 22;46 10"],
    "&": ["~52 16 28 36 04 12 45"],
    ".": ["02 02"],
    "'": ["18 07"],
    "/": ["02 38"],
    "x": ["03 36;06 33", "04 44;26 22", "03 46;16 33", "02 46;06 42", "04 45;17 32"],
    " ": ["12"],
}
_CAPITAL = 6


@dataclass(frozen=True)
class Hand:
    """One draftsman's habits."""

    slant: float
    breadth: float
    spacing: float
    shake: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Hand":
        """Invent a draftsman."""
        return cls(rng.uniform(0.05, 0.6), rng.uniform(0.7, 1.6), rng.uniform(0.5, 1.9), rng.uniform(0.08, 0.28))

    def write(self, rng: np.random.Generator, text: str, height: float) -> list[np.ndarray]:
        """Give (N, 2) strokes, y down, centered on the origin, with capitals `height` tall."""
        strokes, left = [], 0.0
        for character in text:
            glyph = self._half(rng) if character == "½" else self._glyph(rng, character)
            strokes += [stroke + np.array([left, rng.normal(0, self.shake / 2)]) for stroke in glyph]
            if character != "'" or rng.random() < 0.4:  # an apostrophe mostly takes no room
                left += max(stroke[:, 0].max() for stroke in glyph) + self.spacing
        breadth, slant = self.breadth * np.exp(rng.normal(0, 0.1)), self.slant + rng.normal(0, 0.07)
        shaping = np.array([[breadth, 0], [slant, -1]]) * height / _CAPITAL
        strokes = [stroke @ shaping for stroke in strokes if len(stroke) > 1]
        points = np.vstack(strokes)
        return [stroke - (points.min(axis=0) + points.max(axis=0)) / 2 for stroke in strokes]

    def _glyph(self, rng: np.random.Generator, character: str) -> list[np.ndarray]:
        forms = _forms(character)
        return [
            spread @ (points + rng.normal(0, self.shake, points.shape))
            for points, spread in forms[rng.integers(len(forms))]
        ]

    def _half(self, rng: np.random.Generator) -> list[np.ndarray]:
        one, two, size = self._glyph(rng, "1"), self._glyph(rng, "2"), rng.uniform(0.5, 0.75)
        if rng.random() < 0.5:  # stacked over a level bar
            places, bar = np.array([(0.8, 5.6 - 2 * size), (0, 4.4 - 8 * size)]), np.array([(-0.3, 5), (3, 5)])
        else:
            rise = rng.uniform(-0.5, 1)
            places = np.array([(0, 8 - 8 * size), (rng.uniform(2.3, 3.6), 1 + rise - size)])
            bar = np.array([(0.8, 1.7), (3, 8.3)])
        return [*(size * stroke + places[0] for stroke in one), bar, *(size * stroke + places[1] for stroke in two)]


@functools.cache
def _forms(character: str) -> list[list[tuple[np.ndarray, np.ndarray]]]:
    """Give each form's strokes: their points, and the matrix that spreads those into a polyline."""

    def stroke(text: str) -> tuple[np.ndarray, np.ndarray]:
        points = np.array([[int(digit) for digit in point] for point in text.lstrip("~").split()], float)
        knots = np.arange(len(points))
        if not text.startswith("~"):
            return points, np.eye(len(points))
        return points, CubicSpline(knots, np.eye(len(points)), bc_type="natural")(
            np.linspace(0, knots[-1], 3 * len(points))
        )

    return [[stroke(text) for text in form.split(";")] for form in _GLYPHS[character]]
