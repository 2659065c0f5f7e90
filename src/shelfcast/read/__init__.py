"""Users' tables to validated blocks of series."""

from shelfcast.read.chain import Chain, read

__all__ = ["Chain", "read"]
