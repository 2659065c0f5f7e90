"""What each command does: a file for each, and the steps that they share."""
