"""The distribution of sales about a forecast: its width, its shape, and how periods err together.

`risks` says what may widen a forecast, and `calibration` learns from past errors how much. A `Distribution` then gives
the quantiles of each period through `marginal`, and paths for cover and orders through `copula`.
"""
