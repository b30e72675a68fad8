"""What a timed job is, and how one is compared with others."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

#: One number for each segment, from the jobs whose answers can be compared.
Answer = dict[str, float] | None
#: Makes a data set under a folder, for so many rows and a seed, and gives its path.
Source = Callable[[Path, int, int], str]
#: The benchmark's own Spark, or one in a child process: with the baseline commit's code, with a connector's jars, or
#: with the compressed shuffles that MLlib needs.
#: A job whose session is "none" runs in the benchmark's process, and no Spark is started for it.
Session = Literal["own", "baseline", "delta", "s3", "mllib", "none"]


@dataclass(frozen=True)
class Job:
    """Work to time. A job for a child process's session must be picklable."""

    name: str
    source: Source
    rows: int
    #: Takes what `load` gives. It gives the answer, or a function that fetches the answer once the clock has stopped.
    run: Callable[[Any], Answer | Callable[[], Answer]]
    #: How many times it runs on fewer rows before it is timed.
    warm_ups: int = 2
    session: Session = "own"
    #: Takes the path and the answer once the clock has stopped, and raises if the answer is wrong.
    check: Callable[[str, Answer], None] | None = None
    #: Turns the data's path into what `run` takes, before the clock starts.
    load: Callable[[str], object] = str
    #: A factor on the number of timed runs, for a job so short that a few would be mostly noise.
    more_repeats: int = 1
    #: Whether the memory to record is that of the program that `run` starts, and not that of Spark's workers.
    whole_process: bool = False


@dataclass(frozen=True)
class Match:
    """Our job should be `faster` than the others by a factor, or `within` a factor of their time.

    With no others, `within` is in seconds. With neither target, the ratio is only a yardstick.
    """

    ours: Job
    others: tuple[Job, ...] = ()
    faster: float | None = None
    within: float | None = None
    #: Whether the others are alternatives, of which the quickest counts. Otherwise their times are added.
    quickest: bool = False
    #: A job whose time is taken from ours, so that the target is on what ours adds to it.
    beyond: Job | None = None
    #: A job that our answer is checked against, where the others give none. Its time does not count.
    referee: Job | None = None
    #: The most memory that our job may hold: in one of Spark's Python workers, or as a whole process.
    most_bytes: int = 10**9
