"""Sums of series: their direct forecasts, and reconciliation."""
