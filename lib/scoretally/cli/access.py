"""The options that let a command reach its files."""

from typing import Annotated

from pydantic import BeforeValidator

from scoretally.session import start
from scoretally.spec.options import Options, by_key
from scoretally.store.folders import is_remote


class Access(Options):
    """Spark's settings, which hold the endpoints and keys."""

    conf: Annotated[dict[str, str], BeforeValidator(by_key)] = {}
    verbose: bool = False

    def reach(self, *locations: str) -> None:
        """Start Spark if any location is beyond this machine's own files, since it has the means to get there."""
        if any(map(is_remote, locations)):
            start(self.conf, locations, verbose=self.verbose)
