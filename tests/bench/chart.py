"""The README's chart: for each lake, a panel of bars on a logarithmic scale for each column of its table."""

import math
from html import escape

MARGIN, NAMES, PANEL, LONGEST, TOP, STEP, BAR = 16, 150, 176, 108, 66, 25, 16
INK, FAINT, OURS, THEIRS = "#1f2328", "#59636e", "#0969da", "#a8b1bb"


def _text(x, y, words, **attributes):
    extra = "".join(f' {name.replace("_", "-")}="{value}"' for name, value in attributes.items())
    return f'<text x="{x:.0f}" y="{y:.0f}"{extra}>{escape(words)}</text>'


def _is_ours(row):
    return row["cells"][""].startswith("Needle")


def _panel(left, top, heading, rows):
    values = [row["values"][heading] for row in rows]
    known = [value for value in values if value] or [1]
    # A whole decade below the least, so that no bar vanishes and small differences look small.
    low = math.log10(min(known)) - 1
    scale = LONGEST / (math.log10(max(known)) - low)
    best = min(value for value in values if value is not None)
    yield _text(left, top - 14, heading, font_weight="bold")
    yield f'<path d="M{left} {top - 4}v{STEP * len(rows)}" stroke="{THEIRS}"/>'
    for number, (row, value) in enumerate(zip(rows, values, strict=True)):
        y, width = top + number * STEP, (math.log10(value) - low) * scale if value else 0
        if value:
            colour = OURS if _is_ours(row) else THEIRS
            yield f'<rect x="{left}" y="{y}" width="{width:.0f}" height="{BAR}" fill="{colour}"/>'
        label = row["cells"][heading] if value else "not measured" if value is None else "none"
        yield _text(
            left + width + 5, y + 12, label, **{"font_weight": "bold"} if value == best else {"fill": FAINT}
        )


def _lake(top, title, rows):
    yield _text(MARGIN, top - 38, title, font_weight="bold", font_size=14)
    for number, row in enumerate(rows):
        yield _text(MARGIN, top + number * STEP + 12, row["cells"][""], fill=OURS if _is_ours(row) else INK)
    for number, heading in enumerate(rows[0]["values"]):
        yield from _panel(MARGIN + NAMES + number * PANEL, top, heading, rows)


def draw(lakes):
    """The SVG text for the rows of each title. Its own background makes it readable on a dark page too."""
    shapes, bottom = [], 0
    for title, rows in lakes.items():
        shapes += _lake(bottom + TOP, title, rows)
        bottom += TOP + STEP * len(rows)
    panels = max(len(rows[0]["values"]) for rows in lakes.values())
    width, height = MARGIN + NAMES + PANEL * panels, bottom + 32
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}"'
        f' font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}">',
        "<title>Needle beside other ways to read the same rows</title>",
        f'<rect width="{width}" height="{height}" rx="6" fill="#ffffff"/>',
    ]
    legend = "Shorter is better, and the best is in bold. Each panel has a logarithmic scale of its own."
    return "\n".join([*head, *shapes, _text(MARGIN, height - 14, legend, fill=FAINT), "</svg>", ""])
