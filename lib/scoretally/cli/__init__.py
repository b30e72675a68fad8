"""The `scoretally` command: flags to a spec, and results to the terminal."""

import io
import logging
import sys
from collections.abc import Sequence

from scoretally.cli.commands import app
from scoretally.errors import InputError, redact

FAILED, BAD_INPUT = 1, 2


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status. A failure is a few lines; `--verbose` adds the trace."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a segment's name may not fit the terminal's encoding
    try:
        app(args=arguments, prog_name="scoretally")
    except InputError as error:
        _exit(f"Error: {error}", BAD_INPUT)
    except Exception as error:
        logging.getLogger("scoretally").debug("The run failed", exc_info=True)
        _exit(f"Failed: {_cause(error)}\nAdd --verbose to see Spark's log and the trace.", FAILED)


def _cause(error: Exception) -> str:
    """The top of a message, and the root cause where it is a JVM trace."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("\t")]
    causes = [line for line in lines if line.startswith("Caused by")]
    return redact("\n".join(line[:400] for line in [*lines[:2], *causes[-1:]])) or type(error).__name__


def _exit(message: str, status: int) -> None:
    sys.stderr.write(message + "\n")
    sys.exit(status)
