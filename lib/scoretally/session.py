"""The Spark session that is started for those who bring none, and temporary changes to any session's settings."""

import logging
import math
import os
import re
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoretally.connectors import with_connectors

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger("scoretally")

#: The characters that mean something in a path that Spark is given.
WILDCARD = re.compile(r"[][{}*?\\]")
_GIB = 2**30
_SMALL_FILES = 2**20


def local_settings() -> dict[str, str]:
    """The settings for a Spark that runs on this machine alone, out of the network's reach."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // _GIB
    cores = os.cpu_count() or 1
    return {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.memory": f"{max(1, min(memory // 3, max(4, cores)))}g",
        "spark.driver.defaultJavaOptions": "-XX:+UseParallelGC"
        + " -XX:+UseTransparentHugePages" * (sys.platform == "linux"),
        # Each task ships a tally of its own, so fewer and longer tasks are quicker.
        "spark.sql.files.maxPartitionBytes": "1g",
        "spark.sql.files.openCostInBytes": "256k",
        "spark.sql.shuffle.partitions": str(2 * cores),
        "spark.databricks.delta.snapshotPartitions": str(cores),  # Delta's own 50 make every commit take seconds
        "spark.python.sql.dataFrameDebugging.enabled": "false",
    }


def for_a_command() -> dict[str, str]:
    """Further settings for a Spark that is started for scoretally's work alone, and that no user's code will share.

    Scores and their sums hardly compress. But without compression, an RDD's shuffle is read a byte at a time, which
    makes MLlib many times slower.
    """
    return {} if is_provided() or running() else {"spark.shuffle.compress": "false"}


def for_small_files(paths: Collection[str]) -> dict[str, str]:
    """Settings for a Spark that is to read just these, if they are so small that compiling would take the most time."""
    files = (file for path in map(Path, paths) for file in ([path] if not path.is_dir() else path.rglob("*")))
    sizes = accumulate(file.stat().st_size if file.exists() else math.inf for file in files)
    if not paths or is_provided() or running() or any(size > _SMALL_FILES for size in sizes):
        return {}
    return {
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.shuffle.partitions": "1",
    }


def is_provided() -> bool:
    """Whether this program was given a Spark to use, by spark-submit or by `SPARK_REMOTE`."""
    return "PYSPARK_GATEWAY_PORT" in os.environ or "SPARK_REMOTE" in os.environ


def start(
    settings: Mapping[str, str],
    locations: Collection[str] = (),
    input_format: str | None = None,
    *,
    verbose: bool = False,
) -> "SparkSession":
    """Join the Spark that is running or was provided, or else start a local one.

    One that is joined gets only the given `settings`. A local one also fetches the jars that the `locations` need.
    """
    from pyspark.sql import SparkSession

    if spark := running():
        for key, value in settings.items():
            if setting_of(spark, key) != value and not _try_to_set(spark, key, value):
                log.warning("The Spark that is running does not let %s be changed.", key)
        return spark
    builder = SparkSession.Builder()
    if is_provided():
        return _on_suitable_java(builder.config(map=dict(settings)).getOrCreate())

    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = with_connectors(settings, locations, input_format)
    builder = builder.appName("scoretally").config(map={**local_settings(), **settings})
    with nullcontext() if verbose else _children_silenced():
        spark = builder.getOrCreate()
    return _on_suitable_java(spark)


def _on_suitable_java(spark: "SparkSession") -> "SparkSession":
    """Spark starts on a Java that is too new for it, and would fail only later, with a message that does not say so."""
    if not has_jvm(spark):
        return spark
    jvm: Any = spark._jvm
    java = int(jvm.java.lang.System.getProperty("java.specification.version").removeprefix("1."))
    is_too_new = spark.version.startswith("3.") and java > 17  # its Arrow fails there
    try:
        jvm.org.apache.hadoop.security.UserGroupInformation.getCurrentUser()  # as Hadoop does before it opens a file
    except Exception as error:
        is_too_new |= "getSubject" in str(error)
    if is_too_new:
        spark.stop()
        raise RuntimeError(f"Java {java} is too new for Spark {spark.version}. {_java_needed()}")
    return spark


def _java_needed() -> str:
    from pyspark import __version__

    release = tuple(map(int, __version__.split(".")[:2]))
    suitable = "17" if release < (4, 0) else "17 or 21" if release < (4, 2) else "17, 21 or 25"
    return f"It needs Java {suitable}, on the PATH or in JAVA_HOME."


def has_jvm(spark: "SparkSession") -> bool:
    """Whether the session's JVM is beside this Python, as it is not under Spark Connect."""
    return "connect" not in type(spark).__module__


def running() -> "SparkSession | None":
    """The session that is running, if there is one. This never imports PySpark."""
    try:
        return sys.modules["pyspark.sql"].SparkSession.active() if "pyspark.sql" in sys.modules else None
    except RuntimeError:
        return None


def active(locations: Collection[str] = (), input_format: str | None = None) -> "SparkSession":
    """The session that is running, or else a new one."""
    return start({}, locations, input_format)


def setting_of(spark: "SparkSession", key: str) -> str | None:
    """The value of a Spark setting, or None if it is not set or the platform does not let it be read."""
    from pyspark.errors import PySparkException

    try:
        return spark.conf.get(key, None)
    except PySparkException:
        return None


def _try_to_set(spark: "SparkSession", key: str, value: str) -> bool:
    from pyspark.errors import PySparkException

    try:
        spark.conf.set(key, value)
    except PySparkException:
        log.debug("This Spark refuses the setting %s", key)
        return False
    return True


@dataclass
class _Change:
    """A setting that some blocks rely on, and what it was before the first of them."""

    value: str
    before: str | None
    blocks: int = 0


_changes: dict[tuple[int, str], _Change] = {}
_changing = threading.Condition()


@contextmanager
def setting(spark: "SparkSession", key: str, value: str, *, gives_way: bool = False) -> Iterator[None]:
    """Change one Spark setting for the length of a block, if the platform allows that. No result may depend on it.

    With `gives_way`, a value that the user has set is left as it is.
    Threads share a session's settings. So the last block to end restores it, and one that wants another value waits.
    """
    place = id(spark), key
    with _changing:
        _changing.wait_for(lambda: place not in _changes or _changes[place].value == value)
        change = _changes.get(place) or _Change(value, setting_of(spark, key))
        is_wanted = not (gives_way and change.before is not None)
        if is_ours := place in _changes or (is_wanted and _try_to_set(spark, key, value)):
            _changes[place], change.blocks = change, change.blocks + 1
    try:
        yield
    finally:
        with _changing:
            change.blocks -= is_ours
            if is_ours and not change.blocks:
                del _changes[place]
                _changing.notify_all()
                if change.before is None:
                    spark.conf.unset(key)
                else:
                    spark.conf.set(key, change.before)


def tuned(spark: "SparkSession", key: str, value: str) -> AbstractContextManager[None]:
    """A `setting` that is only for speed, and so gives way to the user's own."""
    return setting(spark, key, value, gives_way=True)


def escaped(path: str) -> str:
    """A path as a glob that matches only itself."""
    return WILDCARD.sub(r"\\\g<0>", path)


def query_loggers() -> list[logging.Logger]:
    """The loggers on which PySpark 4 writes a failed query as a page of JSON."""
    if not find_spec("pyspark.logger"):
        return []
    from pyspark.logger import PySparkLogger  # which must be the one to make them

    return [PySparkLogger.getLogger(name) for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger")]


def hadoop_settings(spark: Any) -> Any:
    """The settings that a session's file systems have. It must have a JVM."""
    return spark._jsparkSession.sessionState().newHadoopConf()


@contextmanager
def _children_silenced() -> Iterator[None]:
    """The JVM inherits standard error, so it is pointed at a nameless file while the JVM starts."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        ours = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            yield
        except Exception as error:
            log.seek(0)
            lines = [line.strip() for line in log if line.strip() and not line.startswith("WARNING")]
            if failed := [line for line in lines if "unresolved dependency" in line or "download failed" in line]:
                raise RuntimeError(f"Spark could not fetch a package that it needs.\n{failed[-1]}") from error
            said = next(
                (line for line in lines if "Exception" in line or "Error" in line), lines[0] if lines else error
            )
            raise RuntimeError(f"Spark did not start. {_java_needed()}\n{said}") from error
        finally:
            os.dup2(ours, 2)
            os.close(ours)
