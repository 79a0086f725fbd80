"""The clusters' colours, the same on the page and in the plots."""

import colorsys

CHOSEN = (
    *("#3a6fd8", "#f08a24", "#2fa36b", "#e0484f", "#8e5bd0", "#1fb0c9", "#d9b310", "#e36bb4", "#8c5a3c"),
    *("#6b7a8f", "#9cc63b", "#1b3f87", "#a11d4f", "#0f6b62", "#f5a08c", "#8fb8f5", "#c3a3ee", "#767012"),
)
GOLDEN_ANGLE = 0.381966


def _generated(number: int) -> str:
    channels = colorsys.hls_to_rgb(number * GOLDEN_ANGLE % 1, (0.38, 0.5, 0.62)[number % 3], 0.5)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


PALETTE = (*CHOSEN, *map(_generated, range(len(CHOSEN), 61)))


def colour(cluster: int) -> str:
    return PALETTE[cluster % len(PALETTE)]
