"""Where a job runs: on this process's Spark, or on one in a child process, which is this file as a program.

The baseline commit needs a child for its code. Delta and S3 have one each because jars must be there when Spark starts,
and must not weigh on the other contests. MLlib has one for a setting that is fixed by then too. Only one Spark works
at a time.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import TypeVar

import baseline
from matches import Job, Session
from servers import BUCKET, s3_server
from timing import Method

import scoretally
from scoretally.session import start

T = TypeVar("T")


class Sessions(ExitStack):
    """Starts each Spark when a job first needs it. A child lives until another is needed, or the `with` block ends."""

    def __init__(self, settings: Mapping[str, str], of_command: Mapping[str, str], method: Method) -> None:
        super().__init__()
        self._given, self._method = dict(settings), method
        #: Today's scoretally runs as its command would. The baseline and MLlib get only the given settings.
        self._settings = {**of_command, **settings}
        self._own_is_started = False
        self._children: dict[Session, Connection] = {}

    def call(self, function: Callable[[Job, Method], T], job: Job) -> T:
        """Call a function of a job in the process that has the job's Spark."""
        if job.session == "none":
            return function(job, self._method)
        if job.session == "own":
            if not self._own_is_started:
                start(self._settings)
                self._own_is_started = True
            return function(job, self._method)
        try:
            if job.session not in self._children:
                self.close()
                self._children = {job.session: self._start_child(job.session)}
            self._children[job.session].send((function, job, self._method))
            return self._children[job.session].recv()
        except (EOFError, ConnectionError):
            sys.exit(f"{job.name!r} failed in its child process.")

    def _start_child(self, session: Session) -> Connection:
        home = self._method.data
        code = baseline.extract(home) if session == "baseline" else Path(scoretally.__file__).parents[1]
        settings, locations = self._given if session in ("mllib", "baseline") else self._settings, []
        if session == "s3":
            settings, locations = settings | self.enter_context(s3_server(home)), [f"s3a://{BUCKET}"]
        child = self.enter_context(_child(code))
        child.send((code, settings, locations, "delta" if session == "delta" else None))
        return child


@contextmanager
def _child(code: Path) -> Iterator[Connection]:
    """A process that imports scoretally from the folder `code`. Its JVM ends when it does."""
    here, there = Pipe()
    with there:
        process = subprocess.Popen(
            [sys.executable, __file__, str(there.fileno())],
            env=os.environ | {"PYTHONPATH": str(code)},
            stdout=sys.stderr,
            pass_fds=[there.fileno()],
            start_new_session=True,
        )
    try:
        yield here
    finally:
        process.terminate()
        process.wait()
        here.close()


def _serve(parent: Connection) -> None:
    """Start a Spark as the parent says, then answer its calls."""
    code, settings, locations, input_format = parent.recv()
    if not Path(scoretally.__file__).is_relative_to(code):
        sys.exit(f"scoretally was imported from {scoretally.__file__}, and not from {code}.")
    start(settings, locations, input_format)
    while True:
        function, job, method = parent.recv()
        parent.send(function(job, method))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
