"""The correction: one forest that learns the models' errors from the training sample's earlier forecasts."""
