"""Tables to Parquet files, replaced safely, and back."""
