"""Self-contained HTML pages. The user's text goes through Jinja's escaping, never into a chart."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from plotly import graph_objects as go
from plotly.offline import get_plotlyjs

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.logs.rows import Row
from pytest_prefixguard.outputs import PAGE

_READ, _WRITTEN, _UNCACHED, _COLLAPSE = "#2a78b5", "#e8a33d", "#9aa3ad", "#c5302c"
_MOST_BARS = 2000

# Only controls that work in the page itself: plotly's default set can upload the chart.
_CONTROLS = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
}


def write_page(path: Path, title: str, charts: Mapping[str, go.Figure], **content: Any) -> None:
    environment = Environment(loader=PackageLoader(__package__ or "", "."), autoescape=True)
    drawn = {
        heading: Markup(chart.to_html(full_html=False, include_plotlyjs=False, config=_CONTROLS))
        for heading, chart in charts.items()
    }
    template = environment.get_template("page.html")
    page = template.render(title=title, charts=drawn, library=Markup(get_plotlyjs()), **content)
    try:
        PAGE.write(path, page.encode(errors="backslashreplace"))
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror or error}") from None


def _figure(x_title: str, y_title: str) -> go.Figure:
    legend = {"orientation": "h", "y": 1.12, "traceorder": "normal"}
    figure = go.Figure(layout={"template": "plotly_white", "height": 340, "legend": legend})
    figure.update_layout(margin={"l": 70, "r": 20, "t": 30, "b": 50}, hovermode="x unified")
    return figure.update_xaxes(title=x_title).update_yaxes(title=y_title, rangemode="tozero")


def tokens_chart(rows: Sequence[Row]) -> go.Figure:
    """In a long log, each bar is the mean of a run of requests."""
    step = len(rows) // _MOST_BARS + 1
    runs = [rows[start : start + step] for start in range(0, len(rows), step)]
    figure = _figure("request", "input tokens").update_layout(barmode="stack", bargap=0.1)
    for name, colour in (("read", _READ), ("written", _WRITTEN), ("uncached", _UNCACHED)):
        sizes = [sum(max(getattr(row.usage, name), 0) for row in run) / len(run) for run in runs]
        x = [run[0].index for run in runs]
        figure.add_bar(name=name, x=x, y=sizes, marker={"color": colour, "line": {"width": 0}})
    return figure


def hit_rate_chart(rows: Sequence[Row]) -> go.Figure:
    timed = all(row.time is not None for row in rows)
    rows = sorted(rows, key=lambda row: row.time or 0) if timed else rows
    figure = _figure("time (UTC)" if timed else "request", "hit rate")
    collapses = [row for row in rows if row.collapsed]
    line = rows[:: len(rows) // (5 * _MOST_BARS) + 1]
    for name, shown, style in (
        ("hit rate", line, {"mode": "lines", "line": {"color": _READ}}),
        (
            "collapse",
            collapses,
            {"mode": "markers", "marker": {"color": _COLLAPSE, "size": 9, "symbol": "x"}},
        ),
    ):
        x = [datetime.fromtimestamp(row.time or 0, UTC) if timed else row.index for row in shown]
        figure.add_scatter(name=name, x=x, y=[row.hit_rate for row in shown], **style)
    return figure.update_yaxes(tickformat=".0%", range=[-0.05, 1.05])


def curves(x_title: str, y_title: str, series: Mapping[str, Sequence[float]]) -> go.Figure:
    figure = _figure(x_title, y_title)
    for name, values in series.items():
        figure.add_scatter(
            name=name, x=list(range(1, len(values) + 1)), y=list(values), mode="lines"
        )
    return figure
