"""Scores as a Markdown table and as an SVG."""

from collections.abc import Callable, Iterable
from html import escape

from judge import Score
from store.pages import KINDS

COLUMNS = [
    "",
    "stale reads in a million",
    "of those, after its own writes",
    "longest staleness",
    "keys left stale",
    "hit rate",
    "database statements for 1,000 reads",
]
LABELS, PANEL, BAR, ROW, TOP = 160, 200, 130, 24, 44  # Pixels.


def figure(value: float) -> str:
    """Three significant digits at most, and no fraction."""
    return f"{float(f'{value:.3g}'):,.0f}"


def duration(seconds: float) -> str:
    if seconds == 0:
        return "none"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{float(f'{seconds * 1000:.2g}'):g} ms"


def markdown(columns: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows])


def table(scores: list[Score]) -> str:
    rows = (
        [
            score.name,
            figure(score.stale_in_a_million),
            figure(score.own_stale_in_a_million),
            duration(score.longest_staleness),
            f"{score.left_stale:,}",
            f"{score.hit_rate:.1f}%",
            figure(score.statements),
        ]
        for score in scores
    )
    return markdown(COLUMNS, rows)


def misses_table(scores: list[Score]) -> str:
    kinds = dict.fromkeys(kind.name for kind in KINDS)
    rows = ([kind, *(f"{score.misses[kind]:,}" for score in scores)] for kind in kinds)
    return markdown(["misses of", *(score.name for score in scores)], rows)


def colour(name: str) -> str:
    if name.startswith("lockstep"):
        return "#0b62c4"
    return "#8a8f98" if name.startswith("limit") else "#c2571a"


def panel(
    title: str, bars: list[tuple[str, float]], spell: Callable[[float], str], left: int
) -> list[str]:
    longest = max(value for _, value in bars) or 1
    shapes = [f"<text x='{left}' y='24' font-weight='bold'>{title}</text>"]
    for number, (name, value) in enumerate(bars):
        width, top = max(1, round(BAR * value / longest)), TOP + number * ROW
        shapes.append(
            f"<g fill='{colour(name)}'><rect x='{left}' y='{top}' width='{width}' height='14'/>"
            f"<text x='{left + width + 6}' y='{top + 11}'>{spell(value)}</text></g>"
        )
    return shapes


def plot(scores: list[Score]) -> str:
    panels = [
        ("Stale reads in a million", lambda score: score.stale_in_a_million, figure),
        ("Keys left stale", lambda score: score.left_stale, "{:,}".format),
        ("Reads that miss", lambda score: 100 - score.hit_rate, "{:.1f}%".format),
        ("Statements for 1,000 reads", lambda score: score.statements, figure),
    ]
    shapes = [
        f"<svg xmlns='http://www.w3.org/2000/svg' width='{LABELS + len(panels) * PANEL}'"
        f" height='{TOP + len(scores) * ROW + 6}' font-family='sans-serif' font-size='12'>",
        "<rect width='100%' height='100%' fill='white'/>",
        f"<text x='{LABELS - 10}' y='24' text-anchor='end' fill='#666'>Less is better</text>",
    ]
    shapes += (
        f"<text x='{LABELS - 10}' y='{TOP + number * ROW + 11}' text-anchor='end'"
        f" fill='{colour(score.name)}'>{escape(score.name)}</text>"
        for number, score in enumerate(scores)
    )
    for number, (title, measure, spell) in enumerate(panels):
        bars = [(score.name, measure(score)) for score in scores]
        shapes += panel(title, bars, spell, LABELS + number * PANEL)
    return "\n".join([*shapes, "</svg>\n"])
