"""The colors that features are drawn in. They stand out from old inks, and from each other for most eyes."""

PALETTE = ("#e6007e", "#0072b2", "#e69f00", "#7b3294", "#00b4d8", "#d55e00", "#8c6d00", "#3f37ff")
GOOD, BAD, MUTED, SELECTED = "#009e3c", "#e00000", "#707070", "#ffe600"


def rgb(color: str) -> tuple[int, ...]:
    """Take ``#rrggbb`` to three bytes."""
    return tuple(bytes.fromhex(color[1:]))
