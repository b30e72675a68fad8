"""A process that commits one store's files to another, and is killed or held up at a chosen step.

It needs no Spark, so that a test can afford one for every step.
"""

import os
import resource
import signal
import sys
from contextlib import closing
from pathlib import Path

from scoretally.store.commit import commit
from scoretally.store.local import LocalFolder
from scoretally.store.reading import Store
from scoretally.store.staging import Staging


def write(source, target):
    store = Store(LocalFolder(str(source)))
    runs, _ = store.runs(store.days())
    models, days = {run["model"] for run in runs}, {run["date"] for run in runs}
    with closing(Staging(LocalFolder(str(target)), runs[0]["run_id"], models, days, publishing=True)) as staging:

        def staged(table, run):
            path = f"{staging.path}/{table}/{run['model']}-{run['date']}"
            staging.folder.write(path, Path(source, store.path(table, run)).read_bytes())
            return path

        commit(staging, runs, staged)


def before_rename(number, action):
    renames = []

    def watch(event, _):
        if event == "os.rename":
            renames.append(event)
            if len(renames) == number:
                action()

    sys.addaudithook(watch)


if __name__ == "__main__":
    source, target, fate, step = sys.argv[1:]
    if fate == "killed":
        before_rename(int(step), lambda: os.kill(os.getpid(), signal.SIGKILL))
    elif fate == "held":
        before_rename(int(step), lambda: (print("held", flush=True), input()))
    else:  # a disk that fills up
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(step), int(step)))
    write(source, target)
