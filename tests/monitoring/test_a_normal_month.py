"""Rollups, reruns and histories through the changes that any month has."""

import numpy as np
import pandas as pd
import pytest

import scoretally
from customers import history, on, scored
from oracle import sk
from pages import command, unwrapped
from samples import row_of, rows_of
from scoretally import InputError

ROWS = history([0.8] * 4, rows=400).assign(plan=lambda rows: rows.index % 2, q=lambda rows: rows.p**2)


def night(out, at, rows=ROWS, **options):
    job = {"label": "y", "score": {"m": "p"}, "date_column": "day", "date": on(at), "out": out}
    return scoretally.evaluate(rows, **job | options)


def test_a_rollup_takes_the_shared_slicings_across_a_change_of_score_column(tmp_path):
    night(tmp_path, 0, by="region", bucket={"q": [0.1]})
    night(tmp_path, 1, by=["region", "plan"], bucket={"q": [0.2]}, score={"m": "q"})
    result, rows = scoretally.rollup(tmp_path, from_=on(0), to=on(1)), ROWS[:800]
    expected = sk.roc_auc_score(rows.y, np.where(rows.day == on(0), rows.p, rows.q))
    assert result.value("roc_auc", segment={"region": "EU"}) == pytest.approx(expected)
    assert {row.segment_by for row in rows_of(result, "metrics")} == {"overall", "region"}
    said = " ".join(result.notices)
    assert all(part in said for part in ("'plan' is left out", "'q' is left out", f"'p' on {on(0)}; 'q' on {on(1)}"))
    assert {
        row.segment_by for row in rows_of(scoretally.rollup(tmp_path, from_=on(1), to=on(1), by="plan"), "metrics")
    } == {"overall", "plan"}
    with pytest.raises(InputError, match=f"{on(0)} had no such slicing"):
        scoretally.rollup(tmp_path, from_=on(0), to=on(1), by="plan")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score_type": "raw", "threshold": 0.5}, "score_type"),
        ({"positive": "stay"}, "positive"),
        ({"rows": ROWS.assign(y=np.where(ROWS.y, "churn", "paused"))}, f"'stay' on {on(0)}; 'paused' on {on(1)}"),
    ],
)
def test_days_whose_scores_or_classes_mean_something_else_are_not_merged(tmp_path, options, message):
    usual = {"rows": ROWS.assign(y=np.where(ROWS.y, "churn", "stay")), "positive": "churn"}
    night(tmp_path, 0, **usual)
    night(tmp_path, 1, **usual | options)
    with pytest.raises(InputError, match=message):
        scoretally.rollup(tmp_path, from_=on(0), to=on(1))


def test_the_same_customers_on_every_day_are_no_more_evidence_than_on_one(tmp_path):
    customers, days = scored(6000, 0.74, 0), {"from_": on(0), "to": on(13)}
    one_day = scoretally.evaluate(customers, label="y", score="p")
    night(tmp_path, 0, pd.concat(customers.assign(day=on(at)) for at in range(14)), date=None, **days)
    safe, narrow = (scoretally.rollup(tmp_path, **days, independent_days=each) for each in (False, True))
    for metric in ("roc_auc", "recall", "prevalence"):
        widths = [(row := row_of(result, metric)).ci_high - row.ci_low for result in (one_day, safe, narrow)]
        assert widths[1:] == pytest.approx([widths[0], widths[0] / 14**0.5], rel=0.01)
    for at, result in enumerate((safe, narrow)):
        result.write(tmp_path / f"rollup-{at}")
    said = [command("show", tmp_path / f"rollup-{at}") for at in range(2)]
    assert [("once on every day" in text, "as independent" in text) for text in map(unwrapped, said)] == [
        (True, False),
        (False, True),
    ]


def test_a_rollup_counts_a_row_with_no_day_once(tmp_path):
    night(
        tmp_path, 0, pd.concat([ROWS, ROWS[:100].assign(day=None)]), date=None, from_=on(0), to=on(3), max_invalid=100
    )
    (run,) = rows_of(scoretally.rollup(tmp_path, from_=on(0), to=on(3)), "runs")
    assert (run.rows_read, run.rows_invalid, run.left_out[0]["rows"]) == (1700, 100, 100)


def test_a_history_follows_one_model_into_the_next(tmp_path):
    for at in range(4):
        night(tmp_path, at, score={f"churn_v{at // 2 + 1}": "p"})
    for models in ([], ["--model", "churn_v1", "--model", "churn_v2"]):
        text = command("show", tmp_path, "--history", "roc_auc", "--from", on(1), "--to", on(2), *models)
        assert [str(on(at)) in text for at in range(4)] == [False, True, True, False]
        assert "churn_v1  churn_v2" in text


@pytest.mark.parametrize("corrected", [ROWS.assign(y=ROWS.y[::-1].to_numpy()), ROWS[50:]])
def test_there_is_no_verdict_against_a_champion_that_was_replaced(tmp_path, corrected):
    night(
        tmp_path / "out",
        0,
        ROWS.assign(q=ROWS.p / 2 + ROWS.y / 2),
        score={"m": "p", "new": "q"},
        require="not_worse(roc_auc)",
    )
    assert "better" in command("show", tmp_path / "out")
    night(tmp_path / "out", 0, corrected, replace=True)
    assert "better" not in command("show", tmp_path / "out") + command("show", tmp_path / "out", "--model", "new")
    stored = scoretally.load(tmp_path / "out")
    assert (len(stored.comparisons), len(stored.gates)) == (0, 0)
    command("report", tmp_path / "out", "--html", tmp_path / "page.html")
    assert "Against the champion" not in (tmp_path / "page.html").read_text()


def test_a_frame_may_replace_a_day_only_with_the_same_scores_and_segments(tmp_path):
    night(tmp_path, 0, by="plan")
    night(tmp_path, 0, ROWS.assign(y=1 - ROWS.y)[::-1], by="plan")
    for other in (ROWS.assign(p=ROWS.q), ROWS.assign(plan=1 - ROWS.plan)):
        with pytest.raises(InputError, match="a frame with other scores or segments"):
            night(tmp_path, 0, other, by="plan")
    night(tmp_path, 0, other, by="plan", replace=True)


@pytest.mark.core
def test_withheld_rows_cannot_be_had_by_subtraction_or_by_a_rerun(tmp_path):
    rows = ROWS[:400].assign(
        region=["one", *["small"] * 60, *["large"] * 339], plan=[*[2] * 30, *[3] * 30, *[0, 1] * 170]
    )
    job = {"rows": rows, "by": ["region", "plan"], "score": {"m": "p", "new": "q"}}
    for result in (night(tmp_path, 0, **job, min_rows=50), scoretally.rollup(tmp_path, from_=on(0), to=on(0))):
        for table in ("metrics", "confusion", "curves", *["comparisons"] * result.spec.compare):
            assert {row.segment for row in rows_of(result, table)} == {"overall", "large", "0", "1"}
    with pytest.raises(InputError, match="would show withheld segments"):
        night(tmp_path, 0, **job)
