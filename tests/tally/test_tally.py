"""The grid, and the laws that let tallies be merged in any order."""

import math
import sys
from itertools import pairwise

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

from kernel import model_of
from samples import predictions
from scoretally.evaluation.scan import Scanner
from scoretally.evaluation.workspace import Workspace
from scoretally.spec import Spec
from scoretally.tally.cells import merge
from scoretally.tally.grid import DISTINCT, Splits, bin_count, bin_of, step_for
from scoretally.tally.plan import candidates, plan_of

EDGE = math.exp(-40)
SPEC = Spec.parse({"label": "y", "score": "p", "weight": "w", "by": "region"})


@pytest.mark.parametrize(
    ("score_type", "scores"),
    [
        ("probability", [0, 5e-324, 1e-300, EDGE / 3, EDGE, EDGE * 1.01, 1e-9, 1.02e-9, 0.5, 0.51, 1 - 2**-53, 1]),
        ("raw", [-sys.float_info.max, -1, -5e-324, 0, 5e-324, 1e-9, 1.01e-9, 1, 1e300, sys.float_info.max]),
    ],
)
def test_the_grid_keeps_order_and_tells_scores_apart_at_every_scale(spark, ansi, score_type, scores):
    frame = spark.createDataFrame([(float(score),) for score in scores], "p double")
    bins = [row[0] for row in frame.select(bin_of(F.col("p"), score_type)).collect()]
    assert all(lower < higher for lower, higher in pairwise([-1, *bins, bin_count(score_type)]))


@given(st.floats(1e-300, 1e300), st.floats(0, 0.02), st.integers(2, 4096))
def test_a_step_is_a_power_of_two_that_gives_the_pieces_asked_for(low, stretch, pieces):
    high = low * (1 + stretch)
    step = step_for(low, high, pieces)
    if step == DISTINCT:
        assert (high - low) / pieces <= math.ulp(high)
    else:
        assert math.frexp(step)[0] == 0.5
        assert pieces <= (high - low) / step <= 2 * pieces


def assert_same_cells(first, second):
    key = ["s0", "kind", "actual", "predicted", "bin"]
    first, second = (cells.toPandas().sort_values(key, ignore_index=True) for cells in (first, second))
    pd.testing.assert_frame_equal(first, second, check_like=True, rtol=1e-12)


@pytest.mark.usefixtures("binned")
def test_merging_is_associative_and_commutative_and_equals_one_tally(spark):
    def tally(rows):
        workspace = Workspace(spark, SPEC, "test")
        return Scanner(spark.createDataFrame(rows), SPEC, workspace).scan(Splits()).tally

    def plus(first, second):
        return merge(first.unionByName(second))

    @settings(max_examples=3)
    @given(st.integers(0, 1000), st.integers(100, 900), st.integers(1000, 1900))
    def check(seed, first_cut, second_cut):
        rows = predictions(2000, seed)
        a, b, c = tally(rows[:first_cut]), tally(rows[first_cut:second_cut]), tally(rows[second_cut:])
        assert_same_cells(plus(a, b), plus(b, a))
        assert_same_cells(plus(plus(a, b), c), plus(a, plus(b, c)))
        assert_same_cells(plus(plus(a, b), c), tally(rows))

    check()


def test_slicings_are_tallied_apart_only_where_their_product_dwarfs_their_sum():
    spec = SPEC.but(by=["a", "b", "a,c"])
    assert candidates(spec) == [("a", "b", "c"), ("b",), ("a", "c")]
    for together, grains in ((200, 1), (50_000, 2)):
        segments = dict(zip(candidates(spec), (together, 50, 50), strict=True))
        assert len(plan_of(spec, (model_of(),), segments).grains) == grains
