"""Valid rows to arrays of series by periods."""
