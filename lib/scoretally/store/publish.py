"""Writing a run: staged first, then moved into place file by file, `runs` last."""

import os
import shutil
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.spec import Spec
from scoretally.store.layout import STAGING, file_path, local_folder
from scoretally.tables import file_schema


def publish(spec: Spec, frames: Mapping[str, DataFrame], records: list[dict[str, Any]]) -> None:
    """Replace each model's day. Nothing is replaced until every file is ready."""
    assert spec.out is not None
    assert spec.date is not None
    store = local_folder(spec.out, "out")
    staging = store / STAGING / f"{records[0]['run_id']}-{uuid.uuid4().hex[:8]}"
    staging.mkdir(parents=True)
    try:
        with ThreadPoolExecutor() as pool:  # each table is one small job, and they need not wait for each other
            files = pool.map(lambda table: _stage(frames[table], table, spec.models, staging / table), frames)
            staged = dict(zip(frames, files, strict=True))
        staged["runs"] = [
            _write([record], "runs", staging / f"runs-{index}.parquet") for index, record in enumerate(records)
        ]
        for table, sources in staged.items():
            for model, source in zip(spec.models, sources, strict=True):
                _move(source, file_path(store, table, spec.date, model))
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _stage(frame: DataFrame, table: str, models: tuple[str, ...], folder: Path) -> list[Path]:
    """Write one file for each model, an empty one where it has no rows."""
    position = F.array_position(F.lit(list(models)), F.col("model")) - 1
    parts = frame.drop("date").withColumn("file", position).repartition("file")
    parts.write.option("maxRecordsPerFile", 0).partitionBy("file").parquet(f"file:{folder}")
    if not any(folder.glob("file=*")) and not frame.isEmpty():
        raise OSError(f"The executors' files did not appear in {folder}. They must share that folder with the driver.")

    files = []
    for index in range(len(models)):
        written = list(folder.glob(f"file={index}/part-*.parquet"))
        (file,) = written or [_write([], table, folder / f"empty-{index}.parquet")]
        files.append(file)
    return files


def _write(records: list[dict[str, Any]], table: str, path: Path) -> Path:
    pq.write_table(pa.Table.from_pylist(records, schema=file_schema(table)), path)
    return path


def _move(source: Path, target: Path) -> None:
    with source.open("rb") as file:
        os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
