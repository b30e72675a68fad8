"""Where a run keeps what it has computed."""

import atexit
import datetime
import re
import uuid
import weakref

from pyspark.errors import PythonException
from pyspark.sql import DataFrame, SparkSession

from scoretally.errors import InputError
from scoretally.evaluation.udfs import INPUT_CHANGED
from scoretally.rows.paths import escaped
from scoretally.session import has_jvm
from scoretally.spec import Spec
from scoretally.store.folders import folder_at
from scoretally.store.staging import Staging


class Workspace:
    """Materialises frames, so that reading them never scans the input again.

    `cache` will not do: it is keyed by the plan, and answers for a later run after the files have changed. A local
    checkpoint is lost with its executor, so on a cluster a Parquet round trip is used wherever there is a place for it.
    """

    def __init__(self, spark: SparkSession, spec: Spec, run_id: str) -> None:
        on_cluster = not (spark.conf.get("spark.master", None) or "").startswith("local")
        self.staging: Staging | None = None
        self.alone = has_jvm(spark) and not on_cluster
        if place := spec.scratch or (on_cluster and spec.out):
            folder = folder_at(place)
            folder.require_writable("scratch" if spec.scratch else "out")
            self.staging = Staging(folder, run_id, spec.models, spec.days or [datetime.date.min], publishing=False)
            # The result's DataFrames read from here, and may outlive the result itself.
            atexit.register(self.staging.close)
        elif not has_jvm(spark) and spark.version.startswith("3."):
            raise InputError("Spark Connect 3.5 cannot keep a result. Give scratch= a folder that its server shares.")

    def keep(self, frame: DataFrame, *, large: bool = False) -> DataFrame:
        """Compute a frame now.

        A `large` one would crowd the heap. On one machine it goes to Spark's own disk, for as long as this lives.
        """
        try:
            return self._materialise(frame, large=large)
        except PythonException as error:
            if lacking := re.search(r"No module named '(pandas|numpy|pyarrow)", str(error)):
                advice = "Set PYSPARK_PYTHON to a Python that has it before Spark starts, or activate that environment."
                raise RuntimeError(f"Spark's Python workers have no {lacking[1]}. {advice}") from None
            if INPUT_CHANGED in str(error):
                raise RuntimeError(INPUT_CHANGED) from None
            raise

    def _materialise(self, frame: DataFrame, *, large: bool) -> DataFrame:
        if self.staging:
            url = self.staging.folder.url(f"{self.staging.path}/{uuid.uuid4().hex}")
        elif large and self.alone:
            from pyspark import SparkFiles  # which a client for Spark Connect alone lacks

            folder, name = folder_at(SparkFiles.getRootDirectory()), uuid.uuid4().hex
            url = folder.url(name)
            weakref.finalize(self, folder.remove, name)
        else:
            return frame.localCheckpoint(eager=True)
        frame.write.parquet(url)
        return frame.sparkSession.read.schema(frame.schema).parquet(escaped(url))
