"""Time scoretally beside its peers, warm, in one run. The ratios are the result; seconds vary with the machine."""

import argparse
import functools
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import results
from contests import FURTHER, HEADLINE
from local_contests import LOCAL
from matches import Job, Match
from sessions import Sessions
from timing import Method, make_data, measure

from scoretally.session import for_a_command

CONTESTS = HEADLINE | FURTHER | LOCAL
GROUPS = {"headline": list(HEADLINE), "further": list(FURTHER), "local": list(LOCAL), "all": list(CONTESTS)}


def parse_arguments() -> argparse.Namespace:
    """The command line, with each group of contests replaced by its members."""
    listed = " ".join(f"The {name} contests are {', '.join(GROUPS[name])}." for name in GROUPS if name != "all")
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__, epilog=listed)
    parser.add_argument("contests", nargs="*", help="contests, or headline (the default), further, local or all")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "scoretally-benchmark")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of rows")
    parser.add_argument("--seed", type=int, default=0, help="chooses the rows, the scores' shape and the files' sizes")
    parser.add_argument("--repeats", type=int, default=3, help="the most timed runs of a job")
    parser.add_argument("--heap", default="2g")
    parser.add_argument("--conf", action="append", default=[], metavar="KEY=VALUE", help="a Spark setting")
    parser.add_argument("--chart", type=Path, help="an SVG file for the ratios against the peers")
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--alone", action="store_true", help="time only scoretally's jobs, as when tuning them")
    only.add_argument(
        "--beside", action="append", metavar="WORD", help="run only the other contenders with this in their names"
    )
    parser.add_argument("--data-only", action="store_true", help="make the contests' data, and time nothing")
    arguments = parser.parse_args()
    names = [name for given in arguments.contests or ["headline"] for name in GROUPS.get(given, [given])]
    if unknown := [name for name in names if name not in CONTESTS]:
        parser.error(f"No contest {', '.join(unknown)}. {listed}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1.")
    if not all("=" in pair for pair in arguments.conf):
        parser.error("--conf takes KEY=VALUE.")
    arguments.contests = names
    return arguments


def narrowed(match: Match, words: list[str]) -> Match:
    """The match with only those other contenders whose names have one of the words. Its target needs them all."""

    def is_chosen(job: Job | None) -> bool:
        return job is not None and any(word.lower() in job.name.lower() for word in words)

    others = tuple(filter(is_chosen, match.others))
    referee = match.referee if is_chosen(match.referee) else None
    if others == match.others:
        return replace(match, referee=referee)
    return Match(
        match.ours, others, quickest=match.quickest and bool(others), referee=referee, most_bytes=match.most_bytes
    )


def main() -> None:
    """Hold the chosen matches, and print a row as each ends."""
    arguments = parse_arguments()
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # the only S3 here is on loopback
    method = Method(arguments.data.resolve(), arguments.scale, arguments.seed, arguments.repeats)
    method.data.mkdir(parents=True, exist_ok=True)
    settings = {"spark.driver.memory": arguments.heap} | dict(pair.split("=", 1) for pair in arguments.conf)
    matches = (match for name in arguments.contests for match in CONTESTS[name])
    if arguments.alone or arguments.beside:
        matches = (narrowed(match, arguments.beside or []) for match in matches)
    chosen = dict.fromkeys(matches)

    with Sessions(settings, for_a_command(), method) as sessions:
        if arguments.data_only:
            for job in (job for match in chosen for job in (match.ours, *match.others)):
                sessions.call(make_data, job)
            return
        measured, outcomes = functools.cache(functools.partial(sessions.call, measure)), []
        print(results.HEADER, flush=True)
        for match in chosen:
            outcomes.append(results.hold(match, measured))
            print(results.row(outcomes[-1], method), flush=True)

    if arguments.chart:
        results.draw(outcomes, method, arguments.chart)
    if "reading" in arguments.contests:
        for page in sorted(method.data.glob("*-store.html")):
            print(f"\n{page.name}: {page.stat().st_size / 1e6:.1f} MB")
    if any(outcome.is_wrong for outcome in outcomes):
        sys.exit("An answer disagrees with another contender's. See the rows marked wrong.")


if __name__ == "__main__":
    main()
