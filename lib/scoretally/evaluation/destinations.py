"""Sending a finished run on to the catalog and the MLflow experiment that its spec names."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from scoretally.errors import InputError, PublishingError, cause_of
from scoretally.evaluation.result import Result
from scoretally.integrations.mlflow_client import require_mlflow
from scoretally.spec import Spec
from scoretally.tables import Run

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger("scoretally")


def check_destinations(spark: "SparkSession | None", spec: Spec, planned: Sequence[Run]) -> None:
    """Refuse, before any work, what would surely fail after it. A catalog that is down does not stop the run."""
    if spec.mlflow:
        require_mlflow()
    if spec.out_table and spark:
        from scoretally.integrations.catalog import Catalog

        text = spec.to_json()
        try:
            Catalog(spark, spec.out_table, [run | {"spec": text} for run in planned], replace=spec.replace)
        except InputError:
            raise
        except Exception as error:
            log.debug("The catalog could not be checked: %s", cause_of(error))


def deliver(result: Result) -> Result:
    """Publish a result and its settled days. Each destination is tried, even if the other has failed."""
    spec, failures = result.spec, []
    senders: dict[str, Callable[[], None]] = {}
    if spec.out_table:
        senders[f"published to {spec.out_table}"] = partial(
            result.send_to_catalog, spec.out_table, replace=spec.replace
        )
    if spec.mlflow:
        senders["logged to MLflow"] = partial(result.log_mlflow, spec.mlflow)
    for done, send in senders.items():
        try:
            send()
        except Exception as error:
            log.debug("The results were not %s", done, exc_info=True)
            # A refusal is quoted whole, since its last line says what to change.
            cause = str(error) if isinstance(error, InputError) else cause_of(error)
            failures.append(f"The results were not {done}. {cause}")
    if failures:
        kept = f"They are stored in {spec.out}. " if spec.out else ""
        raise PublishingError("\n".join([*failures, f"{kept}Once the cause is fixed, a rerun repairs this."]), result)
    return result
