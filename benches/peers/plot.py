"""Draws the race as an SVG, with a panel of bars for each measure."""

from collections.abc import Iterator

from measures import MEASURES, OURS, Measure, Samples, medians, number

COLUMNS = 2
PANEL_WIDTH, PANEL_HEIGHT, MARGIN = 410, 135, 20
BAR_LEFT, LONGEST_BAR = 92, 220
# The plot brings its own background: an image cannot know the theme of the page around it.
PAPER, BORDER, INK, FAINT = "#ffffff", "#d1d9e0", "#1f2328", "#59636e"
COLOURS = {"original": "#8c959f", "rig": "#8c959f", "dsh": "#0969da", "dsh, ordered": "#0550ae"}


def draw(samples: Samples) -> str:
    figures = medians(samples)
    width = COLUMNS * PANEL_WIDTH + MARGIN
    height = -(-len(figures) // COLUMNS) * PANEL_HEIGHT + 2 * MARGIN + 10
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" role="img" fill="{INK}" font-size="13"'
        ' font-family="Helvetica, Arial, DejaVu Sans, sans-serif">',
        "<title>dsh against the original and a rig agent</title>",
        f'<rect x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="6"'
        f' fill="{PAPER}" stroke="{BORDER}"/>',
    ]
    for index, (key, values) in enumerate(figures.items()):
        row, column = divmod(index, COLUMNS)
        x, y = MARGIN + column * PANEL_WIDTH, MARGIN + row * PANEL_HEIGHT
        lines += [f'<g transform="translate({x} {y})">', *_panel(MEASURES[key], values), "</g>"]
    note = "Lower is better. Medians of interleaved rounds; each panel has its own linear scale."
    lines += [f'<text x="{MARGIN}" y="{height - MARGIN}" fill="{FAINT}">{note}</text>', "</svg>"]
    return "\n".join(lines) + "\n"


def _panel(measure: Measure, values: dict[str, float]) -> Iterator[str]:
    yield f'<text y="12" font-weight="bold">{measure.title}</text>'
    for index, program in enumerate(filter(values.__contains__, COLOURS)):
        top, colour = 24 + 23 * index, COLOURS[program]
        length = max(1, LONGEST_BAR * values[program] / max(values.values()))
        text = f'<text y="{top + 13}" fill="{colour if program in OURS else INK}"'
        label = f"{number(values[program])} {measure.unit}"
        yield f'{text} x="{BAR_LEFT - 8}" text-anchor="end">{program}</text>'
        yield f'<rect x="{BAR_LEFT}" y="{top}" width="{length:.1f}" height="17" fill="{colour}"/>'
        yield f'{text} x="{BAR_LEFT + length + 6:.1f}">{label}</text>'
