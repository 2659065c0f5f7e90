"""Calendars and drivers, and their effects on sales."""
