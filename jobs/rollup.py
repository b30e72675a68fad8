"""`scoretally rollup` for spark-submit. It takes the same flags, and leaves the cluster's settings alone."""

import sys

from scoretally.cli import main

if __name__ == "__main__":
    main(["rollup", *sys.argv[1:]])
