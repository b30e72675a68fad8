"""Rows to cells, and cells to coarser cells, in Spark SQL. Nothing here knows a metric."""
