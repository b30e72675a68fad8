"""Cells to numbers, for many segments at once. NumPy and pandas only: this code runs on the executors."""
