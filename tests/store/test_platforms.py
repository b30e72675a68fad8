"""Folders, lakes and Javas that are not like a laptop's."""

import datetime
import errno
import json
import os
from contextlib import closing
from pathlib import Path

import pytest

import scoretally
from nightly import JOB, day
from processes import ENVIRONMENT, run
from samples import predictions
from scoretally import InputError
from scoretally.cli import main
from scoretally.sources.listing import LocalLister
from scoretally.sources.paths import lake_at
from scoretally.store.local import LocalFolder
from scoretally.store.staging import Staging


@pytest.fixture
def volume(monkeypatch):
    """Files can be written only from their start to their end, and cannot be synced."""
    plain_open = Path.open

    def refuse(*_):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    def open_file(path, mode="r", *more, **options):
        return refuse() if set(mode) & set("a+") else plain_open(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", open_file)
    monkeypatch.setattr(os, "fsync", refuse)


def test_a_store_works_on_a_mount_that_refuses_to_append(volume, tmp_path):
    for _ in range(2):
        scoretally.evaluate(predictions(100), **JOB, date=day(1), out=tmp_path)
    assert scoretally.load(tmp_path).runs.rows_used.tolist() == [100]


def test_without_locks_work_in_progress_is_kept_for_a_week(volume, tmp_path):
    def staging(run_id, number, *, publishing=False):
        return Staging(LocalFolder(str(tmp_path)), run_id, ["a"], [day(number)], publishing=publishing)

    first = tmp_path / staging("first", 1).path / "claim"
    with closing(staging("second", 1)), closing(staging("third", 1, publishing=True)):
        assert first.exists()
    long_ago = datetime.date.today() - datetime.timedelta(8)
    first.write_text(json.dumps(json.loads(first.read_text()) | {"made_on": str(long_ago)}))
    staging("fourth", 2).close()
    assert not any((tmp_path / "_staging").iterdir())


def folder_with(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()
    return [str(top)]


def test_a_folder_that_is_both_lakes_is_delta_unless_the_format_is_given(tmp_path):
    class Backwards(LocalLister):
        def listed(self, glob):
            return super().listed(glob)[::-1]

    both = folder_with(tmp_path / "both", "_delta_log/0.json", "metadata/v1.metadata.json")
    for lister in (LocalLister(), Backwards()):
        assert [lake_at(lister, both, given) for given in (None, "delta", "iceberg")] == ["delta", "delta", "iceberg"]
    with pytest.raises(InputError, match="is a Delta table, so it cannot have --input-format iceberg"):
        lake_at(LocalLister(), folder_with(tmp_path / "one", "_delta_log/0.json"), "iceberg")


def test_an_iceberg_folder_that_a_catalog_wrote_is_to_be_read_by_its_name(tmp_path):
    paths = folder_with(tmp_path, "metadata/00001-5f0c8a52-2a7e-4c5e-9f5e-0d7c1b1a2b3c.metadata.json")
    with pytest.raises(InputError, match="Give its name with `table`"):
        scoretally.evaluate(paths, **JOB)


def test_a_command_that_succeeds_returns(capsys):
    assert main(["--version"]) is None
    assert scoretally.__version__ in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.older_spark
@pytest.mark.parametrize(("java", "cause"), [(21, "Java 21 is too new for Spark 3.5.1."), (25, "Spark did not start.")])
def test_a_java_that_is_too_new_is_named(tmp_path, monkeypatch, java, cause):
    monkeypatch.setitem(ENVIRONMENT, "JAVA_HOME", ENVIRONMENT[f"JAVA_{java}_HOME"])
    predictions(100).to_parquet(tmp_path / "rows.parquet")
    done = run("evaluate", "rows.parquet", "--label", "y", "--score", "p", "--engine", "spark", cwd=tmp_path)
    assert done.returncode == 1
    assert f"{cause} It needs Java 17," in done.stderr, done.stderr


@pytest.mark.slow
def test_a_spark_that_the_library_starts_keeps_the_shuffles_that_mllib_needs(spark):
    assert spark.sparkContext.getConf().get("spark.shuffle.compress", "true") == "true"
