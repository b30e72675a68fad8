"""The stored day that drift is measured against."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoretally.errors import InputError, listing
from scoretally.evaluation.naming import stored_rows
from scoretally.metrics.cells import Kind
from scoretally.spec import Spec
from scoretally.spec.identity import differences, identity
from scoretally.store.reading import Store, describe

#: A score means something else if any of these differs.
_MUST_MATCH = ("score_type", "positive", "classes", "bucket")


def reference_cells(spark: SparkSession, store: Store, spec: Spec) -> DataFrame:
    """The reference day's score cells, once for each day that is evaluated."""
    assert spec.reference_date
    runs, unfinished = store.runs([spec.reference_date], spec.score)
    if unfinished:
        raise InputError(f"--reference-date: {describe(unfinished)}")
    if absent := set(spec.score).difference(run["model"] for run in runs):
        raise InputError(f"--reference-date: {spec.out!r} has nothing for {listing(absent)} on {spec.reference_date}.")
    for run in runs:
        then, now = (identity(each, run["model"]) for each in (Spec.from_json(run["spec"]), spec))
        if lines := differences({name: then[name] for name in _MUST_MATCH}, now, ("then", "now")):
            raise InputError("\n".join([f"The scores of {spec.reference_date} cannot be compared:", *lines]))

    cells = stored_rows(spark, store, "tallies", runs, spec, spec.reference_date)
    cells = cells.where((F.col("kind") == int(Kind.SCORE)) & F.col("low").isNotNull())
    every_day = F.explode(F.sequence(F.lit(0), F.lit(len(spec.days) - 1)))
    return cells.withColumn("day", every_day).withColumn("kind", F.lit(int(Kind.REFERENCE)))


def with_reference(cells: DataFrame, reference: DataFrame | None) -> DataFrame:
    """A day's cells with the reference day's beside them."""
    if reference is None:
        return cells
    shared = [name for name in cells.columns if name in reference.columns]
    return cells.unionByName(reference.select(shared), allowMissingColumns=True)
