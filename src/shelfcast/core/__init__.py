"""What every other package shares: blocks, periods, the schema, paths and errors."""
