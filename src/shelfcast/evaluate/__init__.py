"""Judging forecasts: the backtest, the track record, their metrics, and alerts."""
