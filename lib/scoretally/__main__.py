"""`python -m scoretally` is the `scoretally` command."""

from scoretally.cli import main

main()
