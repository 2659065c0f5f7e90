"""Cells to text, numbers, dates and calendars. Nothing here knows of a file."""
