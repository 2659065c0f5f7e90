"""Sales of products with no history, learned from the attributes of past ones."""
