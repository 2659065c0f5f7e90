"""What is learned from past errors: the correction of the models, and the quantiles."""
