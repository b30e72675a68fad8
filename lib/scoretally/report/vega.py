"""The parts that the charts are made of, in Vega-Lite.

Users' text enters a chart only as data or as a title, never as a field's name or in an expression. Rows carry numbers
that stand for it, and the parameter `names` holds the text.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

Json = dict[str, Any]

#: Pinned: in 6.4 the tooltip of the nearest point loses its text fields.
VEGA_LITE: Final = "6.1"
GREY = "#8a939e"
CONFIG: Json = {
    "font": "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif",
    "background": "white",
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#eceff2",
        "domainColor": "#c5ccd3",
        "tickColor": "#c5ccd3",
        "labelColor": "#4b5561",
        "labelSeparation": 8,
        "titleColor": "#4b5561",
        "titleFontWeight": "normal",
        "labelFontSize": 11,
        "titleFontSize": 12,
    },
    "legend": {
        "orient": "bottom",
        "labelFontSize": 12,
        "labelLimit": 300,
        "symbolStrokeWidth": 3,
        "title": None,
        "offset": 8,
    },
    "title": {"anchor": "start", "fontSize": 14, "subtitleColor": "#4b5561", "subtitleFontSize": 12},
}


@dataclass(frozen=True)
class Figure:
    """One chart. Where there is nothing to draw, `spec` is empty and `caption` says why."""

    title: str
    caption: str
    spec: Json = field(default_factory=dict)
    #: The tables that the spec names, as CSV. Charts that show the same rows share one.
    data: dict[str, str] = field(default_factory=dict)


def table(columns: str, rows: Iterable[Sequence[float | None]]) -> str:
    """Numbers as CSV, which is a quarter the size of JSON objects."""

    def text(value: float | None) -> str:
        return "" if value is None or not math.isfinite(value) else repr(value).removesuffix(".0")

    return "\n".join([columns, *(",".join(map(text, row)) for row in rows)])


def brief(value: float) -> float:
    """More digits than a chart can show, and no more."""
    return float(f"{value:.7g}")


def chart(
    data: dict[str, str], names: Sequence[str], layers: list[Json], transform: Sequence[Json] = (), height: int = 250
) -> Json:
    """Layers over one table."""
    ((name, text),) = data.items()
    numbers = dict.fromkeys(text.partition("\n")[0].split(","), "number")
    return {
        "height": height,
        "params": [{"name": "names", "value": list(names)}],
        "data": {"name": name, "format": {"type": "csv", "parse": numbers}},
        "transform": list(transform),
        "layer": layers,
    }


def calculated(**expressions: str) -> list[Json]:
    """New fields."""
    return [{"calculate": expression, "as": name} for name, expression in expressions.items()]


def quantity(name: str, title: str | None, **scale: Any) -> Json:
    """A numeric axis."""
    return {"field": name, "type": "quantitative", "title": title, "scale": scale, "axis": {"tickCount": 5}}


def share(name: str, title: str) -> Json:
    """An axis from 0 to 1."""
    return quantity(name, title, domain=[0, 1])


def by_line(lines: Sequence[int], styles: Sequence[Any], name: str = "line", **legend: Any) -> Json:
    """A colour or a dash for each line, with its name in the legend."""
    return {
        "field": name,
        "type": "nominal",
        "scale": {"domain": list(lines), "range": list(styles)},
        "legend": {"labelExpr": "names[datum.value]", "direction": "vertical", **legend},
    }


def tips(**fields: tuple[str, str]) -> list[Json]:
    """A tooltip: each field's title, and its format, or an empty one for text."""
    return [
        {"field": name, "title": title, **({"type": "quantitative", "format": form} if form else {"type": "nominal"})}
        for name, (title, form) in fields.items()
    ]


def hover(encoding: Json, tooltip: list[Json]) -> Json:
    """A layer that marks the point nearest to the pointer, and tells of it."""
    nearest = {"type": "point", "nearest": True, "on": "pointerover", "clear": "pointerout"}
    shown = {"condition": {"param": "near", "empty": False, "value": 1}, "value": 0}
    return {
        "params": [{"name": "near", "select": nearest}],
        "mark": {"type": "circle", "size": 70, "color": "#1c2430"},
        "encoding": {"x": encoding["x"], "y": encoding["y"], "opacity": shown, "tooltip": tooltip},
    }


def guide(x: Sequence[float], y: Sequence[float]) -> Json:
    """A dashed line that shows what chance, or perfection, would give."""
    return {
        "data": {"values": [{"x": each, "y": other} for each, other in zip(x, y, strict=True)]},
        "mark": {"type": "line", "color": GREY, "strokeDash": [4, 4], "strokeWidth": 1},
        "encoding": {axis: {"field": axis, "type": "quantitative"} for axis in "xy"},
    }
