"""From the pipeline's arrays to the rows of the result tables."""
