"""Sources to checked, canonical rows, in Spark SQL."""
