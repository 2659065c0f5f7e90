"""Users' tables to validated blocks of series."""

from shelfcast.ingest.chain import Chain, read

__all__ = ["Chain", "read"]
