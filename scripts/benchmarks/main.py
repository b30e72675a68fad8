"""Time scoretally beside its peers, warm, in one run. The ratios are the result; seconds vary with the machine."""

import argparse
import functools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import vl_convert
from contests import Answer, Job, Match, contests

from scoretally.report.vega import CONFIG
from scoretally.session import start

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("contests", nargs="*", help="which to run; all by default")
parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "scoretally-benchmark")
parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of rows")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--heap", default="2g")
parser.add_argument("--conf", action="append", default=[], metavar="KEY=VALUE", help="a Spark setting")
parser.add_argument("--chart", type=Path, help="an SVG file for the ratios against the peers")
arguments = parser.parse_args()


def rows_of(job: Job) -> int:
    """A job's rows at this run's scale."""
    return max(1000, int(job.rows * arguments.scale))


@functools.cache
def timed(job: Job) -> tuple[float, Answer]:
    """The median time. A job that takes over 12 s is timed once."""
    path = job.source(arguments.data, rows_of(job), arguments.seed)
    for _ in range(job.warm):
        job.run(job.source(arguments.data, max(1000, min(rows_of(job) // 40, 2_500_000)), arguments.seed))
    seconds: list[float] = []
    while len(seconds) < arguments.repeats and max(seconds, default=0) < 12:
        began = time.perf_counter()
        answer = job.run(path)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), answer


def hold(match: Match) -> float:
    """Run one match, print its row, and give the others' time over ours."""
    ours, answer = timed(match.ours)
    theirs = sum(timed(job)[0] for job in match.others)
    ratio = f"{theirs / ours:.1f}x faster" if theirs > ours else f"{ours / theirs:.2f}x its time" if theirs else ""
    met = theirs / ours >= match.faster if match.faster else ours / (theirs or 1) <= (match.within or 0)
    goal = f"{match.faster}x faster" if match.faster else f"{match.within}{'x' if theirs else ' s'}"
    verdict = f"{goal}: {'met' if met else '**missed**'}" if match.faster or match.within else ""

    other = timed(match.others[0])[1] if match.others and match.others[0].source is match.ours.source else None
    gaps = [abs(value - answer[key]) for key, value in other.items()] if answer and other else []
    names = " + ".join(job.name + f" ({rows_of(job):,} rows)" * (job.rows != match.ours.rows) for job in match.others)
    cells = [
        match.ours.name,
        f"{rows_of(match.ours):,}",
        f"{ours:.2f}",
        names,
        f"{theirs:.2f}" if theirs else "",
        ratio,
        verdict,
    ]
    print("|", " | ".join([*cells, f"{max(gaps):.0e}" if gaps else ""]), "|", flush=True)
    return theirs / ours


def draw(ratios: dict[Match, float], path: Path) -> None:
    """A bar for each match against a peer."""
    bars = [
        {
            "match": f"{match.ours.name}, {rows_of(match.ours) // 10**6}M rows|against {match.others[0].name}",
            "ratio": ratio,
            "text": f"{ratio:.1f}x",
        }
        for match, ratio in ratios.items()
        if match.faster
    ]
    x = {"field": "ratio", "type": "quantitative", "scale": {"type": "log"}, "title": "Times faster than the peer"}
    y = {
        "field": "match",
        "type": "nominal",
        "sort": None,
        "title": None,
        "axis": {"labelExpr": "split(datum.value, '|')", "labelLimit": 400},
    }
    layers = [
        {"mark": {"type": "bar", "color": "#0072B2", "size": 16}, "encoding": {"x2": {"datum": 1}}},
        {"mark": {"type": "text", "align": "left", "dx": 5}, "encoding": {"text": {"field": "text"}}},
    ]
    spec = {
        "config": CONFIG,
        "width": 420,
        "height": {"step": 36},
        "data": {"values": bars},
        "encoding": {"x": x, "y": y},
        "layer": layers,
    }
    path.write_text(vl_convert.vegalite_to_svg(spec))


known = contests(start({"spark.driver.memory": arguments.heap} | dict(pair.split("=", 1) for pair in arguments.conf)))
if unknown := set(arguments.contests) - set(known):
    sys.exit(f"No contest {', '.join(unknown)}. There are: {', '.join(known)}.")
print("| scoretally | Rows | Seconds | Beside | Seconds | Ratio | Target | Largest difference |\n" + "|---" * 8 + "|")
found = {match: hold(match) for name in arguments.contests or known for match in known[name]}
if arguments.chart:
    draw(found, arguments.chart)
for page in sorted(arguments.data.glob("*-store.html")):
    print(f"\n{page.name}: {page.stat().st_size / 1e6:.1f} MB")
