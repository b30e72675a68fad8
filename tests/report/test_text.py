"""The terminal summary, and the text formats."""

import csv
import io
import re

import numpy as np
import pytest
from sklearn import metrics as sk

import scoretally
from pages import command, stored_page, unwrapped
from samples import evaluate_columns, row_of, section
from scoretally.cli.demo import churn_predictions
from scoretally.report.formats import write_csv


def test_the_summary_shows_users_text_as_text():
    groups = ["[bold]x[/]", "\x1b[2Jy", "华东", "华东"]
    text = repr(evaluate_columns([0, 1, 0, 1], [0.1, 0.9, 0.6, 0.7], g_=groups, by="g"))
    assert "\x1b" not in text
    assert all(name in text for name in ("[bold]x[/]", r"\x1b[2Jy", "华东"))
    assert "accuracy at 0.5 0.7500 (0.3006 to 0.9544)" in " ".join(text.split())


def test_the_summary_keeps_to_the_largest_segments():
    groups = [*range(30), 29]
    lines = section(evaluate_columns([1] * 31, [0.9] * 31, g_=groups, by="g"), "By g")
    assert "the largest 10 of 30 segments" in lines[-1]
    assert lines[-2].split()[:2] == ["29", "2"]


def test_csv_text_cannot_become_a_formula():
    file = io.StringIO()
    write_csv([{"segment": "=1+1", "keys": {"g": None}, "value": -0.5, "note": None}], file)
    assert list(csv.reader(file.getvalue().splitlines()))[1] == ["'=1+1", '{"g": null}', "-0.5", ""]


def test_the_usual_summary_leads_with_the_verdict_and_fits_a_screen():
    models = {"logistic": "p_logistic", "boosted": "p_boosted"}
    result = scoretally.evaluate(
        churn_predictions(20_000), label="churned", score=models, by="region", require="roc_auc>0.82"
    )
    lines = repr(result).splitlines()
    assert lines[0] == "Failed: 1 gate"
    assert lines[2].startswith("Against logistic, boosted: better in roc_auc")
    assert "region = Latin America" in lines[4]
    assert len(lines) <= 42
    assert "nan" not in repr(result).split()


def test_the_binning_bound_is_shown_only_where_it_matters():
    rows = churn_predictions(150_000)
    binned = scoretally.evaluate(rows, label="churned", score="p_boosted", metrics="roc_auc")
    assert row_of(binned, "roc_auc").error_bound > 0
    assert not re.search("±|Binning", repr(binned))
    amounts = scoretally.evaluate(rows, label="p_logistic", prediction="p_boosted")
    (bound,) = re.findall(r"Binning can have moved median_ae by up to ([\d.e-]*\d)", repr(amounts))
    truth = np.median(np.abs(rows["p_boosted"].to_numpy() - rows["p_logistic"].to_numpy()))
    assert abs(amounts.value("median_ae") - truth) <= 1.05 * float(bound) < 0.02 * truth


@pytest.mark.parametrize("kind", [np.float64, np.float32])
@pytest.mark.parametrize("seed", range(5))
def test_a_threshold_is_the_shortest_that_decides_the_same(kind, seed):
    random = np.random.default_rng(seed)
    p = random.random(300).astype(kind)
    y = random.random(300) < p
    (printed,) = re.findall(r"best_f1 .*threshold ([\d.]+)", repr(scoretally.evaluate(label=y, score=p)))
    precision, recall, scores = sk.precision_recall_curve(y, p)
    best = p >= scores[np.nanargmax((precision * recall / (precision + recall))[:-1])]
    assert ((p >= kind(printed)) == best).all()
    shorter = np.linspace(0, 1, 10 ** (len(printed) - 3) + 1)
    assert not any(((p >= each) == best).all() for each in shorter[abs(shorter - float(printed)) < 0.1])


def test_a_short_threshold_does_not_fall_on_a_float32_score():
    p = np.array([0.1, 0.7, 0.79, 0.9], np.float32)  # as a float32, 0.7 is a little less than as a double
    assert scoretally.evaluate(label=[0, 0, 1, 1], score=p).value("best_f1_threshold") == 0.79


def test_tiny_values_and_weights_keep_their_digits():
    text = repr(scoretally.evaluate(label=[0.5, 1.5, 2.5], prediction=[0.50003, 1.50003, 2.50003]))
    assert re.search(r"^mae +3.00e-05", text, re.MULTILINE)
    weighted = evaluate_columns([0, 1, 1], [0.2, 0.9, 0.1], w_=[0.004] * 3, weight="w")
    assert section(weighted, "Classes")[2].split()[:3] == ["1", "0.004", "0.004"]
    assert "Weighted by w." in repr(weighted)


def test_a_value_just_under_one_is_not_rounded_up_to_it():
    places = np.arange(50_000)
    result = scoretally.evaluate(label=places > 1, prediction=places > 2)
    assert re.search(r"^accuracy +0.99998 ", repr(result), re.MULTILINE)
    html = result._repr_html_()
    assert re.findall("<strong>(.*)</strong>", html).count("1.000") == 1  # only the precision is perfect
    assert re.findall(r'class="part">([\d.]+)%', html) == ["0.004", "99.996"]
    assert "&gt;99.9%" in result.plot("confusion").to_svg()


def test_a_rare_event_has_precision_and_recall_only_for_a_decision_that_was_given():
    y, flagged = np.arange(2000) < 4, np.arange(2000) < 3
    for options in ({"prediction": flagged}, {"score": 0.1 * flagged, "threshold": 0.05}):
        assert re.search(r"^recall( at 0.05)? +0.7500 ", repr(scoretally.evaluate(label=y, **options)), re.MULTILINE)
    assert 'data-metric="recall"' in scoretally.evaluate(label=y, prediction=flagged)._repr_html_()
    assert not re.search("^recall", repr(scoretally.evaluate(label=y, score=0.1 * flagged)), re.MULTILINE)


def test_segments_that_are_all_withheld_are_not_called_sound():
    result = evaluate_columns([0, 1, 0, 1], [0.1, 0.9, 0.6, 0.7], g_=list("aabb"), by="g", min_rows=3)
    assert "weak" not in repr(result)
    assert "Weakest segments" not in result._repr_html_()
    with pytest.raises(scoretally.InputError, match="Every segment by g is withheld"):
        result.plot("trend", by="g")


def test_a_result_and_its_store_name_the_models_in_the_order_given(tmp_path):
    models = {"z": "p_logistic", "m": "p_boosted", "a": "p_boosted"}
    job = {"label": "churned", "score": models, "by": "region", "date": "2027-01-01", "out": tmp_path / "out"}
    result = scoretally.evaluate(churn_predictions(8000), **job)
    for text in (repr(result), command("show", job["out"])):
        assert list(dict.fromkeys(re.findall(r"^Against z, (\w):", text, re.MULTILINE))) == ["m", "a"]
        assert re.findall(r"Latin America .* of (\w) is", text) == ["z"]


def test_models_that_were_not_compared_come_with_the_reason(tmp_path):
    rows, models = churn_predictions(500), {"a": "p_logistic", "b": "p_boosted"}
    job = {"label": "churned", "date": "2027-01-01"}
    compared = scoretally.evaluate(rows, score=models, **job, out=tmp_path / "both")
    sets = [["x"], ["x", "y"], []]
    for reason, result in {
        "a rollup does not know": scoretally.rollup(tmp_path / "both", from_=job["date"], to=job["date"]),
        "the run had --no-compare": scoretally.evaluate(rows, score=models, **job, compare=False),
        "share one of roc_auc": scoretally.evaluate(rows, score=models, **job, metrics="f1"),
        "only with --unit": scoretally.evaluate(label=sets, prediction={"a": sets, "b": sets[::-1]}),
    }.items():
        assert reason in unwrapped(repr(result))
        assert reason in result._repr_html_()
    assert "not tested" not in repr(compared) + compared._repr_html_()
    scoretally.evaluate(rows, score={"a": "p_logistic"}, **job, out=tmp_path / "both")
    assert "evaluated in separate runs" in unwrapped(command("show", tmp_path / "both"))


def test_models_of_several_jobs_each_keep_their_own_verdict_and_caveats(tmp_path):
    rows, job = (
        churn_predictions(2000).to_pandas().assign(w=2.0),
        {"label": "churned", "date": "2027-01-01", "out": tmp_path / "out"},
    )
    scoretally.evaluate(rows, score={"c": "p_boosted"}, **job, confidence=1 - 1e-12, weight="w")
    pair = scoretally.evaluate(rows, score={"a": "p_logistic", "b": "p_boosted"}, **job, confidence=0.5)
    verdicts = [re.findall(r"Against a, b: (\w+)", text) for text in (repr(pair), command("show", job["out"]))]
    assert verdicts[0] == verdicts[1] != []
    for text in (unwrapped(command("show", job["out"])), stored_page(job["out"]).read_text()):
        assert all(part in text for part in ("For c: Weighted by w.", "For a, b: Ranges are 50%"))
        assert "not tested" not in text
