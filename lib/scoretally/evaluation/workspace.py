"""Where a run keeps what it has computed."""

import atexit
import re
import shutil
import uuid
from pathlib import Path

from pyspark.errors import PythonException
from pyspark.sql import DataFrame

from scoretally.spec import Spec
from scoretally.store.layout import STAGING, local_folder


class Workspace:
    """Materialises frames, so that reading them never scans the input again.

    `cache` will not do: it is keyed by the plan, and answers for a later run after the files have changed. A local
    checkpoint is lost with its executor, so on a cluster a Parquet round trip is used wherever there is a place for it.
    """

    def __init__(self, spec: Spec, run_id: str, *, on_cluster: bool) -> None:
        self.folder: Path | None = None
        if spec.scratch:
            self.folder = local_folder(spec.scratch, "scratch") / f"scoretally-{run_id}"
        elif spec.out and on_cluster:
            self.folder = local_folder(spec.out, "out") / STAGING / f"{run_id}-work"
        if self.folder:
            # The result's DataFrames read from here, and may outlive the result itself.
            atexit.register(shutil.rmtree, self.folder, ignore_errors=True)

    def keep(self, frame: DataFrame) -> DataFrame:
        """Compute a frame now."""
        try:
            return self._materialise(frame)
        except PythonException as error:
            if lacking := re.search(r"No module named '(pandas|numpy|pyarrow)", str(error)):
                advice = "Set PYSPARK_PYTHON to a Python that has it before Spark starts, or activate that environment."
                raise RuntimeError(f"Spark's Python workers have no {lacking[1]}. {advice}") from None
            raise

    def _materialise(self, frame: DataFrame) -> DataFrame:
        if self.folder is None:
            return frame.localCheckpoint(eager=True)
        path = f"file:{self.folder / uuid.uuid4().hex}"
        frame.write.parquet(path)
        literal = path.translate({ord(special): f"\\{special}" for special in "\\*?[]{}"})
        return frame.sparkSession.read.schema(frame.schema).parquet(literal)
