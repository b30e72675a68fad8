"""Days with no labels: their outputs, drift and estimates, and what happens when the labels come."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

import scoretally
from customers import on, scored
from nightly import contents
from oracle import sk
from pages import command
from samples import row_of, rows_of, sample
from scoretally import InputError

ESTIMATED = ("roc_auc", "accuracy", "precision", "recall", "f1")


def psi(then, now):
    then, now = (np.maximum(np.divide(each, np.sum(each)), 1e-4) for each in (then, now))
    return float(((now - then) * np.log(now / then)).sum())


def psi_by_deciles(then, now):
    edges = [-np.inf, *np.sort(then)[len(then) // 10 :: len(then) // 10], np.inf]
    return psi(np.histogram(then, edges)[0], np.histogram(now, edges)[0])


@pytest.mark.core
@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel", "regression"])
def test_every_task_runs_on_outputs_alone_and_is_upgraded_by_its_labels(tmp_path, task):
    rows, out = sample(task, 1000), tmp_path / "out"
    rows = rows.assign(y=rows.y % 1e9, p=rows.p % 1e9) if task == "regression" else rows
    job = {"prediction" if task == "regression" else "score": "p", "by": "plan", "out": out}
    scoretally.evaluate(rows, **job, label="y", task=task, date=on(0))
    today = rows[rows.p.map(np.max) > rows.p.map(np.max).quantile(0.3)]
    gates = ["rows>=500", "score_psi<0.01", "mae<9" if task == "regression" else "accuracy>0"]
    result = scoretally.evaluate(today.drop(columns="y"), **job, date=on(1), reference_date="latest", require=gates)

    assert (result.value("rows"), rows_of(result, "runs")[0].task) == (len(today), task)
    assert [row.status for row in rows_of(result, "gates")] == ["passed", "failed", "skipped"]
    then, now = (np.stack(each.p).reshape(len(each), -1) for each in (rows, today))
    assert result.value("score_psi") == pytest.approx(np.mean(list(map(psi_by_deciles, then.T, now.T))), rel=0.15)
    table = "metrics" if now.shape[1] == 1 else "class_metrics"
    assert [row.value for row in rows_of(result, table, metric="mean_score", segment="overall")] == pytest.approx(
        now.mean(axis=0)
    )
    called = now == now.max(axis=1, keepdims=True) if task == "multiclass" else now >= 0.5
    if task in ("binary", "multilabel"):
        rates = [row.value for row in rows_of(result, table, metric="selection_rate", segment="overall")]
        assert rates == pytest.approx(called.mean(axis=0))
    bands = result.to_pandas("distribution").query("segment == 'overall'")
    bands = bands[bands.class_label.astype(str) == str(bands.class_label.iloc[-1])]
    assert bands.share.tolist() == pytest.approx(
        [
            np.mean((now[:, -1] >= low) & (now[:, -1] <= high))
            for low, high in zip(bands.score_low, bands.score_high, strict=True)
        ]
    )
    assert not any(
        len(result.to_arrow(name)) for name in ("confusion", "curves", "calibration", "gains", "weak_segments")
    )
    assert "no labels yet" in command("show", out)
    assert "no labels yet" in result.to_html()
    assert scoretally.rollup(out, from_=on(1), to=on(1)).value("rows") == len(today)
    with pytest.raises(InputError, match=f"has no labels yet on {on(1)}"):
        scoretally.rollup(out, from_=on(0), to=on(1))

    upgraded = scoretally.evaluate(today, **job, label="y", task=task, date=on(1))
    assert upgraded.value("score_psi") == pytest.approx(result.value("score_psi"))
    before = contents(out)
    with pytest.raises(InputError, match="The stored day has labels, and this run has none"):
        scoretally.evaluate(today, **job, date=on(1))
    assert contents(out) == before


def test_the_drift_of_predicted_classes_goes_by_their_names(tmp_path):
    job = {"prediction": "said", "out": tmp_path}
    scoretally.evaluate(pd.DataFrame({"y": list("bbcd"), "said": list("bbcd")}), **job, label="y", date=on(0))
    result = scoretally.evaluate(pd.DataFrame({"said": list("abbbc")}), **job, date=on(1), reference_date=on(0))
    assert result.value("score_psi") == pytest.approx(psi([0, 2, 1, 1], [1, 3, 1, 0]))
    rates = {row.class_label: row.value for row in rows_of(result, "class_metrics", metric="selection_rate")}
    assert rates == pytest.approx({"a": 0.2, "b": 0.6, "c": 0.2, "d": 0})


def shifted(seed, rows, centre, spread):
    """A model that is not calibrated, on customers of whom some are likelier to be scored than before."""
    random = np.random.default_rng(seed)
    risk = random.normal(centre, spread, rows)
    return pd.DataFrame({"y": (random.random(rows) < expit(1.6 * risk - 0.7)).astype(int), "p": expit(risk)})


def measured(y, p, weight=None):
    scores = (sk.accuracy_score, sk.precision_score, sk.recall_score, sk.f1_score)
    return [
        sk.roc_auc_score(y, p, sample_weight=weight),
        *(score(y, p >= 0.5, sample_weight=weight) for score in scores),
    ]


@pytest.mark.usefixtures("binned")
def test_estimates_from_tallies_are_as_good_as_from_raw_rows_and_their_intervals_cover(tmp_path):
    random, count = np.random.default_rng(15), 40
    then = [shifted([0, at], 4000, 0, 1) for at in range(count)]
    now = [shifted([1, at], 4000, random.uniform(-0.8, 0.8), random.uniform(0.5, 1.3)) for at in range(count)]
    job = {"score": "p", "by": "shop", "out": tmp_path}
    scoretally.evaluate(pd.concat(then, keys=range(count), names=["shop"]), **job, label="y", date=on(0))
    result = scoretally.evaluate(
        pd.concat(now, keys=range(count), names=["shop"]), **job, date=on(1), reference_date=on(0)
    )
    found = result.to_pandas("metrics").set_index(["segment", "metric"])
    ours, low, high = (
        np.array([[found.loc[(str(at), f"estimated_{name}"), column] for name in ESTIMATED] for at in range(count)])
        for column in ("value", "ci_low", "ci_high")
    )

    def from_raw_rows(reference, today):
        rate = IsotonicRegression(out_of_bounds="clip").fit(reference.p, reference.y).predict(today.p)
        return measured(np.repeat([1, 0], len(today)), np.tile(today.p, 2), np.concatenate([rate, 1 - rate]))

    truth, unchanged = (np.array([measured(rows.y, rows.p) for rows in days]) for days in (now, then))
    error, of_raw_rows, of_no_change = (
        np.abs(each - truth).mean(axis=0) for each in (ours, np.array(list(map(from_raw_rows, then, now))), unchanged)
    )
    assert (error <= 1.05 * of_raw_rows).all()
    assert (error <= 0.5 * of_no_change).all()
    assert 0.9 <= np.mean((low <= truth) & (truth <= high)) <= 0.99


def test_an_estimate_is_marked_needs_enough_labels_and_stays_beside_the_measurement(tmp_path):
    def day(seed):
        return pd.concat([scored(3000, 0.8, seed), scored(200, 0.8, seed, "small")])

    job = {"score": "p", "by": "region", "out": tmp_path, "reference_date": "latest"}
    first = scoretally.evaluate(day(0), **job, label="y", date=on(0), require="estimated_roc_auc>0.9")
    assert [row.status for row in rows_of(first, "gates")] == ["skipped"]
    result = scoretally.evaluate(day(2), **job, date=on(2))
    assert "not a change in how they behave" in row_of(result, "estimated_roc_auc").note
    assert "not a change in how they behave" in repr(result)
    assert rows_of(result, "metrics", metric="roc_auc") == []
    small = row_of(result, "estimated_f1", "small")
    assert (small.value, "under 100" in small.note) == (None, True)

    scoretally.evaluate(day(1), **job, label="y", date=on(1))  # which is now the latest
    settled = scoretally.evaluate(day(2), **job, label="y", date=on(2))
    assert settled.value("estimated_roc_auc") == pytest.approx(result.value("estimated_roc_auc"))
    last_line = next(
        line for line in command("show", tmp_path, "--history", "roc_auc").splitlines() if str(on(2)) in line
    )
    assert last_line.split()[1:] == [f"{settled.value(name):.4f}" for name in ("roc_auc", "estimated_roc_auc")]


def test_an_unlabelled_day_takes_its_positive_class_from_the_store(tmp_path):
    rows = pd.DataFrame({"y": ["gone", "here", "here"], "said": ["gone", "gone", "here"]})
    scoretally.evaluate(rows, label="y", prediction="said", positive="gone", date=on(0), out=tmp_path)
    result = scoretally.evaluate(rows, prediction="said", date=on(1), out=tmp_path)
    assert result.value("selection_rate") == pytest.approx(2 / 3)
    with pytest.raises(InputError, match="It needs labels"):
        result.plot("confusion")


def test_a_frame_with_a_score_for_each_class_gets_its_labels_without_replace(tmp_path):
    rows = pd.DataFrame({"y": list("abc"), "p": [[0.6, 0.3, 0.1], [0.2, 0.7, 0.1], [0.2, 0.2, 0.6]]})
    scoretally.evaluate(rows, score="p", date=on(0), out=tmp_path)
    assert (
        scoretally.evaluate(rows, label="y", score="p", classes="a,b,c", date=on(0), out=tmp_path).value("accuracy")
        == 1
    )


def test_predicted_amounts_alone_are_a_regression():
    assert scoretally.evaluate(pd.DataFrame({"p": [1.5, 20.25, 3.0]}), prediction="p").value("mean_score") == 8.25
