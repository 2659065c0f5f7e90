"""Files and frames to chunks of rows, with a cell for each column."""
