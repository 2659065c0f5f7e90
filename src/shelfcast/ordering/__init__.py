"""From a distribution of demand to an order, and the replay of such orders over the backtest."""
