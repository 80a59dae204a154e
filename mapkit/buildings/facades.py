"""Draw a façade for each material and use: one bay wide and one story tall, to be repeated."""

import zlib

import cv2
import numpy as np
from PIL import Image

_SIDE = 96
# The wall's color, and the height and length of the boards, bricks or sheets that it is made of.
_WALLS = {
    "frame": ((226, 210, 160), 6, _SIDE),
    "brick": ((168, 84, 64), 4, 12),
    "stone": ((160, 164, 166), 12, 24),
    "iron": ((134, 140, 144), _SIDE, 4),
    "adobe": ((192, 154, 110), _SIDE, _SIDE),
    "special": ((108, 146, 124), 6, _SIDE),
}
_UNKNOWN = (200, 200, 196), _SIDE, _SIDE
_GLASS, _DOOR, _TRIM = (58, 74, 92), (104, 74, 52), (242, 238, 228)
_WINDOW = (32, 22, 64, 72, _GLASS)
# Left, top, right, bottom and color of the opening on the ground floor, and above it.
_OPENINGS = {
    "store": ((8, 24, 88, 84, _GLASS), _WINDOW),
    "stable": ((16, 26, 80, 95, _DOOR), (38, 36, 58, 60, _DOOR)),
    "auto": ((8, 30, 88, 95, _DOOR), _WINDOW),
    "other": ((26, 16, 70, 78, _GLASS), _WINDOW),
    "": ((38, 34, 58, 58, _GLASS), _WINDOW),
}


def facade(material: str, use: str, ground_floor: bool) -> Image.Image:
    """Draw one bay of one story."""
    color, course, length = _WALLS.get(material, _UNKNOWN)
    rows, columns = np.indices((_SIDE, _SIDE))
    staggered = (columns + rows // course % 2 * length // 2) % _SIDE
    tones = np.random.default_rng(zlib.crc32(material.encode())).normal(1, 0.035, (_SIDE // course, _SIDE // length))
    joints = ((rows % course == 0) & (course < _SIDE)) | ((staggered % length == 0) & (length < _SIDE))
    shade = tones[rows // course, staggered // length] * np.where(joints, 0.8, 1)
    image = (shade[..., None] * color).clip(0, 255).astype(np.uint8)

    left, top, right, bottom, fill = _OPENINGS.get(use, (_WINDOW, _WINDOW))[not ground_floor]
    cv2.rectangle(image, (left, top), (right, bottom), fill, cv2.FILLED)
    cv2.rectangle(image, (left, top), (right, bottom), _TRIM, 2)
    cv2.line(image, ((left + right) // 2, top), ((left + right) // 2, bottom), _TRIM, 1)
    if fill == _GLASS:
        cv2.line(image, (left, (top + bottom) // 2), (right, (top + bottom) // 2), _TRIM, 1)
    return Image.fromarray(image)
