"""The report's charts, each an SVG as a data URI. No text from a log or a catalog enters one."""

import base64
import io
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from flows.report.standings import BASELINE, Breakdown, Standing
from recs.data.splits import MIN_CASES

ACCENT, INK, SOFT, MUTED, LINE = "#2f5fd0", "#1b2130", "#5f6878", "#aab2c0", "#e8ebf0"
_RIVALS = ("#e5a04c", "#5dbba9", "#b08ce0")
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "recs",
    "text.parse_math": False,
    "text.color": INK,
    "font.size": 12,
    "font.sans-serif": ["DejaVu Sans"],
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": SOFT,
    "axes.formatter.useoffset": False,
    "grid.color": LINE,
    "legend.frameon": False,
    "legend.handlelength": 0.8,
    "legend.handletextpad": 0.5,
    "legend.columnspacing": 1.2,
    **{f"axes.spines.{side}": False for side in ("left", "top", "right")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.major.pad": 6 for axis in "xy"},
    **{f"{axis}tick.color": SOFT for axis in "xy"},
}
_FONT = b"system-ui, sans-serif"
_drawing = threading.Lock()  # matplotlib's settings are the whole process's


@contextmanager
def style() -> Iterator[None]:
    """Charts are drawn inside this, which sets a user's own matplotlib settings aside."""
    with _drawing, matplotlib.style.context(_STYLE, after_reset=True):
        yield


def intervals(rows: Sequence[Standing], label: str) -> str:
    """Each model's score as a dot on its interval."""
    left = 24 + 8 * max(len(row.name) for row in rows)
    axes = _axes(960, 56 + 26 * len(rows), left=left, bottom=48, grid="x")
    colors = [ACCENT if row.chosen else MUTED for row in rows]
    places = range(len(rows))
    lows, highs = zip(*(row.interval for row in rows), strict=True)
    axes.hlines(places, lows, highs, colors, linewidth=4, capstyle="round")
    axes.scatter([row.score for row in rows], places, 90, colors, edgecolors="white", zorder=3)
    axes.set_yticks(places, [row.name for row in rows], color=INK)
    axes.set(xlim=(0, max(highs) * 1.04 or 1), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel(f"{label} on test, with its 95% interval")
    return _uri(axes)


def groups(found: Breakdown, label: str) -> str:
    """Bars for a few models in each group. Under a group's name stands its number of users."""
    axes = _axes(470, 280, bottom=46, top=32)
    places, width = np.arange(len(found.cases)), 0.8 / len(found.charted)
    rivals, keys = iter(_RIVALS), []
    for at, row in enumerate(found.charted):
        color = ACCENT if row.chosen else MUTED if row.name == BASELINE else next(rivals)
        shifted = places - 0.4 + (at + 0.5) * width
        shades = [(color, 0.35 if cases < MIN_CASES else 1) for cases in found.cases.values()]
        axes.bar(shifted, found.scores[row.name], 0.9 * width, color=shades)
        keys.append(Patch(color=color, label=row.name))
    axes.set_xticks(places, [f"{name}\n({cases:,})" for name, cases in found.cases.items()])
    spare = max(3 - len(places), 0) / 2
    axes.set(ylim=(0, None), xlim=(-0.5 - spare, len(places) - 0.5 + spare), ylabel=label)
    axes.legend(handles=keys, loc=(0, 1.03), ncols=len(keys))
    return _uri(axes)


def progress(scores: Mapping[int, float]) -> str:
    """Each trial's score, and the best so far."""
    axes = _axes(300, 150, left=56, bottom=24)
    trials, values = list(scores), np.array(list(scores.values()))
    axes.step(trials, np.maximum.accumulate(values), where="post", color=ACCENT, linewidth=2)
    axes.plot(trials, values, "o", color=MUTED, markersize=5)
    axes.plot(trials[values.argmax()], values.max(), "o", color=ACCENT, markersize=8)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    # A flat sweep must look flat, so the axis spans at least a fifth of the best score.
    span = max(np.ptp(values), values.max() / 5) or 1
    axes.set_ylim(max(values.max() - 1.1 * span, -0.05 * span), values.max() + 0.1 * span)
    return _uri(axes)


def loss(losses: Sequence[float]) -> str:
    """The loss after each round, as a share of the first round's."""
    axes = _axes(470, 200, bottom=44)
    shares = 100 * np.array(losses) / (losses[0] or 1)
    axes.plot(range(1, len(losses) + 1), shares, "o-", color=ACCENT, linewidth=2, markersize=5)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    axes.set(xlabel="Round", ylabel="% of round 1's loss")
    return _uri(axes)


def _axes(
    width: int, height: int, left: int = 64, bottom: int = 30, top: int = 8, grid: str = "y"
) -> Axes:
    """Sizes are in points. Margins are given, since a layout engine would draw everything twice."""
    figure = Figure(figsize=(width / 72, height / 72))
    box = (left / width, bottom / height, 1 - (left + 12) / width, 1 - (bottom + top) / height)
    axes = figure.add_axes(box)
    getattr(axes, f"{grid}axis").grid(True)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def _uri(axes: Axes) -> str:
    figure, file = axes.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(
        file, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    svg = file.getvalue().replace(b"'DejaVu Sans', sans-serif", _FONT)  # the page's own font
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
