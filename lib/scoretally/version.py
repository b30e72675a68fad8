"""The version, kept here because a zip on `--py-files` has no package metadata."""

__version__ = "0.1.0"
