"""Tables to what people read. Nothing here imports Spark."""
