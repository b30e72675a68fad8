"""Short ways to read and work the report's page in a browser."""

import io
import json
import re

import pandas as pd
from typer.testing import CliRunner

from scoretally.cli.commands import app

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout


def stored_page(out, *flags):
    """The page that the command makes from a store."""
    command("report", out, "--html", path := out.with_suffix(".html"), *flags)
    return path


def choose(page, name):
    option = page.locator("#segment option").filter(has_text=name).get_attribute("value")
    page.select_option("#segment", option)
    page.wait_for_selector(f"#chosen[data-view='{option}']")
    return page.locator("#chosen")


def figure(page, title):
    return page.locator("figure").filter(has=page.locator("figcaption b").get_by_text(title)).first


def labels(chart):
    """The labels of a chart's rows, from the top."""
    return list(filter(None, chart.locator("[aria-label^='Y-axis'] .role-axis-label text").all_text_contents()))


def tooltip(page):
    keys, values = (page.locator(f"#tooltip:visible .{part}").all_inner_texts() for part in ("key", "value"))
    return dict(zip(keys, values, strict=True))


def cells(table):
    """The text of a table's body."""
    rows = table.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText))")
    return [[" ".join(text.split()) for text in row] for row in rows]


def drawn_rows(page, name):
    """The rows behind one of the overall charts."""
    data = json.loads(page.locator("#report").text_content())["views"][0]["datasets"]
    return pd.read_csv(io.StringIO(data[name]))


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"-?\d[\d,]*\.?\d*(?:e-?\d+)?", text)]


def unwrapped(text):
    """A terminal's text on one line, wherever it was wrapped."""
    return " ".join(text.split())
