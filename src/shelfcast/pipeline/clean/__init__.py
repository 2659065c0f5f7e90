"""Gaps, outliers and filling: from sales as recorded to the demand that models are fitted to."""
