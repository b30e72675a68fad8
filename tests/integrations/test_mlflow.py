"""Logging to a real MLflow tracking server on loopback."""

import json
import math
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import scoretally
from catalogs import HOSTILE, ROWS, settling_night
from nightly import JOB, day, over_days
from processes import BIN, free_ports, server, wait_for
from scoretally import InputError, PublishingError
from scoretally.cli import main
from scoretally.integrations.mlflow_client import tracking_client
from scoretally.integrations.mlflow_runs import Gates

pytestmark = pytest.mark.slow
OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
PASSWORD = "not-a-real-password"
FIRST_STEP = 20819  # 2027-01-01, in days since 1970


@pytest.fixture(scope="module")
def mlflow():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in OFFLINE.items():
            patch.setenv(name, value)
        import mlflow

        yield mlflow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home, (port,) = tmp_path_factory.mktemp("mlflow"), free_ports(1)
    command = [BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{home}/runs.db", "--artifacts-destination", home / "files"]
    with server(command, port, home / "server.log", **OFFLINE, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false"):
        wait_for(lambda: "startup complete" in (home / "server.log").read_text())
        yield home, f"127.0.0.1:{port}"


@pytest.fixture
def client(mlflow, address, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://tests:{PASSWORD}@{address[1]}")
    return mlflow.MlflowClient()


def test_each_model_has_one_run_with_the_day_as_the_step(client, address, tmp_path, capsys):
    rows, name = over_days(900, [1, 2, 3]), "it's `ours`; DROP TABLE experiments"
    rows.to_parquet(tmp_path / "rows.parquet")
    job = JOB | {"score": {"a": "p", HOSTILE: "p"}, "date_column": "day", "top": "1%", "out": tmp_path / "out"}
    job |= {"require": ["roc_auc>0.5", "roc_auc>0.99"], "mlflow": name}
    backfill = scoretally.evaluate(rows, **job, from_=day(1), to=day(2))
    flags = ["--label", "y", "--score", "a=p", "--by", "region", "--date-column", "day", "--date", "2027-01-03"]
    main(
        ["evaluate", str(tmp_path / "rows.parquet"), *flags, "--engine", "local", "--mlflow", name, "--format", "json"]
    )
    (last,) = (
        row
        for row in json.loads(capsys.readouterr().out)
        if (row["segment_by"], row["metric"]) == ("overall", "roc_auc")
    )
    for first in (1, 2):
        scoretally.rollup(tmp_path / "out", from_=day(first), to=day(2), model="a", mlflow=name)

    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    assert sorted(run.info.run_name for run in runs) == ["a", "a (1-day rollup)", "a (2-day rollup)", HOSTILE]
    assert {run.info.status for run in runs} == {"FINISHED"}
    (run,) = (run for run in runs if run.info.run_name == "a")
    values = [*(backfill.value("roc_auc", model="a", date=day(number)) for number in (1, 2)), last["value"]]
    points = client.get_metric_history(run.info.run_id, "roc_auc")
    assert {point.step - FIRST_STEP: point.value for point in points} == dict(enumerate(values))
    assert {"f1_at_0.5", "lift_at_top_1pct"} <= run.data.metrics.keys()
    assert [run.data.metrics[f"gates/{status}"] for status in ("passed", "failed", "warned")] == [1, 1, 0]
    assert run.data.params.items() >= {"label": "y", "score": "p", "by": "region", "threshold": "0.5"}.items()

    (folder,) = address[0].glob(f"files/*/{run.info.run_id}/artifacts/2027-01-02")
    assert json.loads((folder / "options.json").read_text())["top"] == ["1%"]
    assert [row["status"] for row in json.loads((folder / "gates.json").read_text())] == ["failed"] * 2 + ["passed"] * 2
    assert "roc_auc&gt;0.99" in (folder / "report.html").read_text()
    assert not any(PASSWORD.encode() in path.read_bytes() for path in address[0].rglob("*") if path.is_file())


def test_a_rerun_supersedes_the_values_and_gates_that_it_no_longer_has(client, address):
    job = JOB | {"metrics": "roc_auc", "mlflow": "reruns"}
    scoretally.evaluate(ROWS, **job, date=day(1), require="roc_auc>0.99")
    for number in (1, 2):
        scoretally.evaluate(ROWS.assign(y=1), **job, date=day(number))

    (run,) = client.search_runs([client.get_experiment_by_name("reruns").experiment_id])
    assert math.isnan(run.data.metrics["roc_auc"])
    assert run.data.metrics["gates/failed"] == 0
    for name in ("roc_auc", "gates/failed"):
        assert [point.step for point in client.get_metric_history(run.info.run_id, name)] == [FIRST_STEP] * 2
    (gates,) = address[0].glob(f"files/*/{run.info.run_id}/artifacts/*/gates.json")
    assert json.loads(gates.read_text()) == []


def test_an_experiment_that_cannot_be_used_is_explained(client):
    client.delete_experiment(client.create_experiment("gone"))
    with pytest.raises(PublishingError, match=r"'gone' was deleted.*restore_experiment") as stop:
        scoretally.evaluate(ROWS, **JOB, mlflow="gone")
    with pytest.raises(InputError, match="name is empty"):
        stop.value.result.log_mlflow("")
    with pytest.raises(InputError, match="name is blank"):
        scoretally.evaluate(ROWS, **JOB, mlflow=" ")


def test_a_rollup_of_calendar_months_has_one_run_and_is_not_taken_for_a_day(mlflow, client, tmp_path):
    days = [scoretally.evaluate(ROWS, **JOB, date=each, out=tmp_path) for each in ("2025-01-31", "2025-02-28")]
    for first, last in (("2025-01-01", "2025-01-31"), ("2025-02-01", "2025-02-28"), ("2025-01-29", "2025-02-28")):
        rollup = scoretally.rollup(tmp_path, from_=first, to=last, allow_missing_days=True, mlflow="months")
    runs = client.search_runs([client.get_experiment_by_name("months").experiment_id])
    points = {run.info.run_name: len(client.get_metric_history(run.info.run_id, "rows")) for run in runs}
    assert points == {"p (1-month rollup)": 2, "p (31-day rollup)": 1}
    with mlflow.start_run():
        days[-1].log_mlflow()
        with pytest.raises(InputError, match="with another `period`"):
            rollup.log_mlflow()


def test_each_model_keeps_its_newest_failures_among_very_many_gates():
    rows = over_days(4800, [1, 2]).assign(shop=lambda rows: rows.index // 8)
    job = {"label": "y", "score": {"a": "p", "b": "p"}, "by": "shop", "date_column": "day"}
    require = ["rows>0", {"gate": "rows>1000", "by": "shop"}]
    gates = Gates.of(scoretally.evaluate(rows, **job, from_=day(1), to=day(2), require=require).parts_of("gates"))
    assert (gates.counts[day(1), "b", "failed"], gates.counts[day(1), "b", "passed"]) == (600, 1)
    kept = [(row["model"], row["status"], row["date"]) for row in json.loads(gates.as_json(["b"]))]
    assert kept == [("b", "failed", str(day(2)))] * 600 + [("b", "failed", str(day(1)))] * 400


def test_a_result_logs_the_days_that_it_settled(client, tmp_path):
    result = settling_night(tmp_path)
    result.log_mlflow("settled")
    (run,) = client.search_runs([client.get_experiment_by_name("settled").experiment_id])
    steps = {name: client.get_metric_history(run.info.run_id, name) for name in ("rows", "roc_auc")}
    assert [point.value for point in steps["roc_auc"]] == [result.settled[0].value("roc_auc")]
    assert sorted(point.step - steps["roc_auc"][0].step for point in steps["rows"]) == [0, 3]


def test_a_result_is_logged_to_the_active_run(mlflow, client):
    result = scoretally.evaluate(ROWS, **JOB | {"score": {"a": "p", HOSTILE: "p"}})
    with pytest.raises(InputError, match="No MLflow run is active"):
        result.log_mlflow()
    with mlflow.start_run() as active:
        result.log_mlflow()
        scoretally.evaluate(ROWS[:100], **JOB).log_mlflow(prefix="test")
        with pytest.raises(InputError, match=r"for 'a' with another `threshold`.*prefix="):
            scoretally.evaluate(ROWS, **JOB | {"score": "a=p"}, threshold=0.3).log_mlflow()
        run = client.get_run(active.info.run_id)
    assert run.info.status == "RUNNING"
    assert run.data.metrics["a/roc_auc"] == result.value("roc_auc", model="a")
    assert sorted(value for name, value in run.data.metrics.items() if name.endswith("/rows")) == [100, 300, 300]
    assert run.data.params["test/p/label"] == "y"
    files = {each.path for each in client.list_artifacts(run.info.run_id, "scoretally")}
    assert files == {"scoretally/options.json", "scoretally/report.html", "scoretally/test"}


def test_a_server_that_is_down_fails_soon_and_loses_nothing(mlflow, tmp_path, monkeypatch, capsys, caplog):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://tests:{PASSWORD}@127.0.0.1:{free_ports(1)[0]}")
    caplog.set_level("DEBUG", "scoretally")
    ROWS.to_parquet(tmp_path / "rows.parquet")
    flags = [
        "--label",
        "y",
        "--score",
        "p",
        "--date",
        "2027-01-01",
        "--out",
        str(tmp_path / "out"),
        "--engine",
        "local",
    ]
    began = time.monotonic()
    with pytest.raises(SystemExit, match="1"):
        main(["evaluate", str(tmp_path / "rows.parquet"), *flags, "--mlflow", "churn"])
    assert time.monotonic() - began < 60
    said = capsys.readouterr()
    assert "Used 300 of 300 rows" in said.out
    assert "not logged to MLflow. MLflow at http://***@127.0.0.1" in said.err
    assert PASSWORD not in said.out + said.err + caplog.text
    assert scoretally.load(tmp_path / "out").runs.rows_used.tolist() == [300]


def test_a_server_under_maintenance_is_not_waited_for(mlflow, monkeypatch):
    class Maintenance(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(503)
            self.send_header("Retry-After", "30")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Maintenance) as closed:
        threading.Thread(target=closed.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.server_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        began = time.monotonic()
        with pytest.raises(RuntimeError, match="503"), tracking_client() as client:
            client.get_experiment_by_name("churn")
        closed.shutdown()
    assert time.monotonic() - began < 30


@pytest.mark.parametrize(
    "start", ["http://tests:two words", "tests:two-words", "http://two/words", "http://tests:two@and/words"]
)
def test_a_tracking_uri_that_is_mistyped_does_not_show_its_password(mlflow, monkeypatch, start):
    def refuse():
        raise ValueError(f"{mlflow.get_tracking_uri()!r} is not valid")

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{start}@127.0.0.1")
    monkeypatch.setattr(mlflow, "MlflowClient", refuse)
    with pytest.raises(RuntimeError, match=r"\*\*\*@127\.0\.0\.1 did not take") as stop, tracking_client():
        pass
    assert "words" not in str(stop.value)


def test_a_missing_client_is_refused_before_the_scan(monkeypatch):
    monkeypatch.setattr("scoretally.integrations.mlflow_client.find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"scoretally\[mlflow\]"):
        scoretally.evaluate(ROWS.assign(p=2.0), **JOB, mlflow="churn")
