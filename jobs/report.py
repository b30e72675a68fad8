"""`scoretally report` for spark-submit, which gives it the cluster's access to a store."""

import sys

from scoretally.cli import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
