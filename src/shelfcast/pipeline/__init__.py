"""From a block of sales to its forecast. `forecaster.py` has the stages in order."""
