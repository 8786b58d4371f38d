"""Charts as inline SVG. Their colours are CSS variables, so they follow dark mode."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
from markupsafe import Markup

Format = Callable[[float], str]

_WIDTH, _HEIGHT = 460, 210
_MOST_LABELS = 5
_LINES = (("read", "none"), ("code", "7 4"), ("provider", "2 3"), ("pauses", "12 3 2 3"))

leather.theme.margin = 0.02
leather.theme.background_color = "none"
leather.theme.legend_font_char_height = leather.theme.legend_gap = 0


class Series(NamedTuple):
    name: str
    colour: str
    values: Sequence[float]


class Chart(NamedTuple):
    title: str
    caption: str
    svg: Markup
    legend: Sequence[tuple[str, str, str]]
    """The name, the colour and the dashes of each series."""


def columns(
    title: str,
    caption: str,
    series: Sequence[Series],
    labels: Sequence[str],
    tips: Sequence[str],
    format_value: Format,
    top: float = 0,
) -> Chart:
    """Stacked columns, one for each label."""
    chart, keys = leather.Chart(), [str(index) for index in range(len(labels))]
    heights = [sum(each) for each in zip(*(own.values for own in series), strict=True)]
    _add_value_axis(chart, top or max(heights), format_value)
    # Columns overlap, so the whole stack is drawn first and each lower part in front of it.
    for own in reversed(series):
        points = list(zip(keys, heights, strict=True))
        _add(chart, points, leather.Columns(f"var(--{own.colour})"))
        heights = [max(high - value, 0) for high, value in zip(heights, own.values, strict=True)]
    step = math.ceil(len(keys) / (_MOST_LABELS - (len(labels[0]) > 8)))
    chart.add_x_axis(keys[step // 3 :: step], lambda key, *_: labels[int(key)])
    svg = _drawn(chart, title)
    for group in svg.iterfind(".//g[@class='series columns']"):
        for column, tip in zip(group, tips, strict=True):
            SubElement(column, "title").text = tip
    legend = [(own.name, own.colour, "") for own in series]
    return Chart(title, caption, Markup(tostring(svg, "unicode")), legend)


def curves(
    title: str, caption: str, series: Mapping[str, Sequence[float]], format_value: Format
) -> Chart:
    """Lines over turns, from turn 1. They differ in their dashes too, not only in colour."""
    chart, legend = leather.Chart(), []
    for (name, values), (colour, dashes) in zip(series.items(), cycle(_LINES), strict=False):
        points = list(enumerate(values, 1))
        _add(chart, points, leather.Line(f"var(--{colour})", stroke_dasharray=dashes))
        if len(points) == 1:
            _add(chart, points, leather.Dots(f"var(--{colour})"))
        legend.append((name, colour, dashes))
    turns = max(map(len, series.values()))
    ticks = _ticks(max(turns, _MOST_LABELS - 1))
    chart.set_x_scale(_Exact(ticks[-1]))
    chart.add_x_axis(ticks, lambda turn, *_: f"{turn:,.0f}")
    _add_value_axis(chart, max(map(max, series.values())), format_value)
    return Chart(title, caption, Markup(tostring(_drawn(chart, title), "unicode")), legend)


def money(usd: float) -> str:
    whole, fraction = f"{usd:,.8f}".rstrip("0").split(".")
    return f"${whole}.{fraction:0<2}" if fraction else f"${whole}"


def quantity(number: float) -> str:
    size, unit = (1e6, "M") if number >= 1e6 else (1e3, "k") if number >= 1e3 else (1, "")
    return f"{number / size:g}{unit}"


class _Exact(leather.Linear):  # type: ignore[misc]
    """A scale that ends at our last tick. The library's own widens itself to its ticks."""

    def __init__(self, top: float) -> None:
        super().__init__(0, top)
        self._top = top

    def project(self, value: float, range_min: float, range_max: float) -> float:
        share = float(value) / self._top
        return round(range_min + share * (range_max - range_min), 1)


def _ticks(top: float) -> list[float]:
    """Round numbers from zero to at least `top`."""
    top = top if top > 0 else 1
    unit = 10 ** math.floor(math.log10(top / _MOST_LABELS))
    step = next(n * unit for n in (1, 2, 5, 10, 20) if n * unit * _MOST_LABELS >= top)
    return [round(n * step, 12) for n in range(math.ceil(top / step) + 1)]


def _add(
    chart: leather.Chart, points: Sequence[tuple[object, float]], shape: leather.Shape
) -> None:
    shape.legend_to_svg = lambda *_: []  # The page has a legend in HTML, which wraps on a phone.
    chart.add_series(leather.Series(points), shape)


def _add_value_axis(chart: leather.Chart, top: float, format_value: Format) -> None:
    ticks = _ticks(top)
    chart.set_y_scale(_Exact(max(ticks[-1], top)))
    chart.add_y_axis(ticks, lambda value, *_: format_value(value))


def _drawn(chart: leather.Chart, title: str) -> Element:
    svg = Element("svg", {"aria-label": title}, role="img", viewBox=f"0 0 {_WIDTH} {_HEIGHT}")
    svg.append(chart.to_svg_group(_WIDTH, _HEIGHT))
    return svg
