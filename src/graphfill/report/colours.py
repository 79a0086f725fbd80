"""The clusters' colours, the same on the page and in the plots."""

import colorsys

BLUE = "#3a6fd8"
ORANGE = "#f08a24"
CHOSEN_COLOURS = (
    BLUE,
    ORANGE,
    "#2fa36b",
    "#e0484f",
    "#8e5bd0",
    "#1fb0c9",
    "#d9b310",
    "#e36bb4",
    "#8c5a3c",
    "#9cc63b",
    "#1b3f87",
    "#a11d4f",
    "#0f6b62",
    "#f5a08c",
    "#8fb8f5",
    "#c3a3ee",
    "#767012",
)
PALETTE_SIZE = 61
GOLDEN_ANGLE_TURNS = 0.381966
LIGHTNESSES = (0.38, 0.5, 0.62)


def _generated_colour(number: int) -> str:
    """Hues a golden angle apart, so that colours with close numbers differ."""
    hue = number * GOLDEN_ANGLE_TURNS % 1
    lightness = LIGHTNESSES[number % len(LIGHTNESSES)]
    channels = colorsys.hls_to_rgb(hue, lightness, 0.5)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


PALETTE = CHOSEN_COLOURS + tuple(map(_generated_colour, range(len(CHOSEN_COLOURS), PALETTE_SIZE)))


def colour(number: int) -> str:
    return PALETTE[number % len(PALETTE)]
