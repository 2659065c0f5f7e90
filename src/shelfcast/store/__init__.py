"""The run folder, and the tables in it."""
