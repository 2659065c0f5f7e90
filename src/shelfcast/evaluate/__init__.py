"""Windows, totals and metrics."""
