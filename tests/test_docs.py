"""The manual's examples run, and its lists are whole."""

import re
from pathlib import Path

import duckdb

from scoretally import tables
from scoretally.metrics.catalog import CLASS_METRICS, METRICS
from scoretally.spec import Spec, flag

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.DOTALL | re.MULTILINE)


def test_the_dashboard_queries_answer_in_duckdb():
    database, store = duckdb.connect(), ROOT / "tests" / "store" / "format_1" / "store"
    views, *queries = (block.replace("OUT/", f"{store}/") for block in blocks("docs/nightly.md", "sql"))
    database.execute(views)
    # Two days, two models, two regions and the overall segment.
    assert [len(database.execute(query).fetchall()) for query in queries] == [4, 4, 10, 4, 4]


def test_every_metric_option_and_column_is_documented():
    assert [
        metric.name for metric in (*METRICS, *CLASS_METRICS) if f"`{metric.name}`" not in page("docs/metrics.md")
    ] == []
    assert [name for name in Spec.model_fields if f"`{flag(name)}" not in page("docs/options.md")] == ["input"]
    columns = {name for table in set(tables.ALL) - {"tallies"} for name in tables.file_schema(table).names}
    assert [name for name in columns if f"`{name}`" not in page("docs/tables.md")] == []
