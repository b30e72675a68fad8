"""Tables to Parquet files, replaced safely."""
