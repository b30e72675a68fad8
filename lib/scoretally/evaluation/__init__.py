"""Runs the stages: scan, check, report, refine. Also the pandas UDFs, and the result."""
