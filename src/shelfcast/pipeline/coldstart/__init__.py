"""Series with little or no history, judged by those like them."""
