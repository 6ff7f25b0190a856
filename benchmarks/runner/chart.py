"""Weft against its peers, as an SVG bar chart on a logarithmic scale.

There is no background, and every colour is a mid-tone, so the chart reads on light pages and on dark ones.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from .results import Ratio, Result
from .rows import NETWORK, TASKS
from .tables import digits

INK = "#747e8a"
COLOURS = {"Tokio": "#d9772b", "Go": "#2b9bd1", "oneTBB": "#9a6fdb", "libuv": "#3da35d", "Redis": "#d9556b"}
WIDTH, LEFT, RIGHT, TOP = 800, 200, 710, 84
BAR, BAR_PITCH, ROW_GAP, HEADING = 9, 12, 8, 26

# With one worker a server has a core to itself and the load another, even on a machine with two.
PREFERRED_WORKERS = {TASKS: 2, NETWORK: 1}


@dataclass(frozen=True)
class Axis:
    low: float
    high: float

    def x(self, ratio: float) -> float:
        share = math.log(ratio / self.low) / math.log(self.high / self.low)
        return round(LEFT + min(max(share, 0), 1) * (RIGHT - LEFT), 1)

    def ticks(self) -> list[float]:
        steps = (step * 10.0**power for power in range(-3, 5) for step in (1, 2, 5))
        return [tick for tick in steps if self.low <= tick <= self.high]


def text(x: float, y: float, words: str, size: int = 12, extra: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" font-size="{size}" {extra}>{escape(words)}</text>'


def bars_of(result: Result) -> list[tuple[str, Ratio]]:
    return [(score.label, score.ratio) for score in result.scores if score.ratio and score.label in COLOURS]


def draw_bar(axis: Axis, y: float, peer: str, ratio: Ratio) -> Iterator[str]:
    start, end = sorted((axis.x(1), axis.x(ratio.median)))
    yield f'<rect x="{start}" y="{y}" width="{max(end - start, 1):g}" height="{BAR}" fill="{COLOURS[peer]}"/>'
    yield f'<path d="M{axis.x(ratio.low)} {y + BAR / 2}H{axis.x(ratio.high)}" stroke="{INK}"/>'
    yield text(max(end, axis.x(ratio.high)) + 5, y + BAR - 0.5, f"{digits(ratio.median)}× {peer}", 11)


def draw_grid(axis: Axis, bottom: float) -> Iterator[str]:
    for tick in axis.ticks():
        x, opacity = axis.x(tick), 1 if tick == 1 else 0.18
        yield f'<path d="M{x} {TOP}V{bottom}" stroke="{INK}" stroke-opacity="{opacity}"/>'
        for y in TOP - 6, bottom + 14:
            yield text(x, y, f"{tick:g}×", 11, 'text-anchor="middle"')


def pick(results: Sequence[Result]) -> dict[str, list[Result]]:
    """The results to draw, under their headings: one worker count for each section."""
    groups = {}
    for section, preferred in PREFERRED_WORKERS.items():
        drawable = [result for result in results if result.section == section and bars_of(result)]
        counts = {result.workers for result in drawable}
        if counts:
            workers = preferred if preferred in counts else max(counts)
            heading = f"{section.capitalize()}, {workers} worker{'s' * (workers > 1)}"
            groups[heading] = [result for result in drawable if result.workers == workers]
    return groups


def svg(results: Sequence[Result], setting: str) -> str | None:
    """None if nothing was compared with a peer."""
    groups = pick(results)
    ratios = [ratio.median for group in groups.values() for result in group for _, ratio in bars_of(result)]
    if not ratios:
        return None
    axis = Axis(min(0.5, min(ratios) / 1.1), max(2, max(ratios) * 1.1))
    body: list[str] = []
    y = TOP
    for heading, group in groups.items():
        body.append(text(16, y + 14, heading, 13, 'font-weight="bold"'))
        y += HEADING
        for result in group:
            bars = bars_of(result)
            title = result.title + (" memory" if result.unit == "bytes" else "")
            body.append(text(LEFT - 14, y + len(bars) * BAR_PITCH / 2 + 3, title, 13, 'text-anchor="end"'))
            for peer, ratio in bars:
                body += draw_bar(axis, y, peer, ratio)
                y += BAR_PITCH
            y += ROW_GAP
    title = "How many times better Weft does than each peer"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 50}" role="img" fill="{INK}"',
        f' viewBox="0 0 {WIDTH} {y + 50}" font-family="system-ui, Helvetica, Arial, sans-serif">',
        f"<title>{title}</title>",
        text(16, 26, title, 18, 'font-weight="bold"'),
        text(16, 47, "Right of 1×, Weft is ahead. Bars are medians on a log scale; lines are spreads."),
        *draw_grid(axis, y),
        *body,
        text(16, y + 38, setting, 10),
        "</svg>\n",
    ]
    return "\n".join(lines)
