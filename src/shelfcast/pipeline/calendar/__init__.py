"""Holidays, events and the other parts of the calendar, as terms of the effects."""
