"""The options that let a command reach its files."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator

from scoretally.errors import InputError
from scoretally.session import for_a_command, has_jvm, is_provided, query_loggers, start
from scoretally.spec.options import Options, by_key
from scoretally.store.places import is_local_store
from scoretally.urls import is_remote

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Access(Options):
    """Spark's settings, which hold the endpoints and keys."""

    conf: Annotated[dict[str, str], BeforeValidator(by_key)] = {}
    verbose: bool = False

    def start_spark(
        self,
        locations: Sequence[str],
        input_format: str | None = None,
        *,
        out_table: str | None = None,
        defaults: Mapping[str, str] | None = None,
    ) -> "SparkSession":
        """Start or join the Spark that is to reach some locations and a catalog. `conf` overrides the `defaults`."""
        settings = {**for_a_command(), **(defaults or {}), **self.conf}
        spark = start(settings, locations, input_format, verbose=self.verbose)
        for logger in query_loggers():
            logger.disabled = not self.verbose
        if out_table and has_jvm(spark):
            from scoretally.integrations.catalog import is_temporary

            if is_temporary(spark, out_table):
                raise InputError(
                    f"--out-table {out_table!r} is in a catalog that Spark forgets when this command ends. Name a "
                    "catalog that is kept, or use a metastore with --conf spark.sql.catalogImplementation=hive."
                )
        return spark

    def reach(self, store: str, *others: str) -> None:
        """Start Spark if a store or another location may be beyond this machine's files, since Spark can get there."""
        may_be_on_cluster = (self.conf or is_provided()) and not is_local_store(store)
        if may_be_on_cluster or any(map(is_remote, (store, *others))):
            self.start_spark((store, *others))
