"""How far sales may lie from a forecast."""
