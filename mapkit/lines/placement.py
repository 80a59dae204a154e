"""What either form of ALG makes of a guide."""

from dataclasses import dataclass

import numpy as np

POINT_SPACING = 4  # pixels between the points of a guide's network


@dataclass(frozen=True)
class Placement:
    """For each point of a guide's network: where it is printed, how wide, and the `evidence` (-1 to 1) that it is."""

    points: np.ndarray
    width: np.ndarray
    evidence: np.ndarray
