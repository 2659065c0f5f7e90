"""What an input holds as a whole, which of its rows count, and what the user is told about it."""
