"""Users' tables to validated blocks of series. Start at `chain.py`.

Imports go one way: the modules here, then `assemble`, `validate`, `sources` and `parse`.
"""

from shelfcast.ingest.chain import Chain, read
from shelfcast.ingest.parse.cells import as_text, text
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.plans import Plans, read_plans
from shelfcast.ingest.products import LEAST_PRODUCTS, Products, read_products

__all__ = [
    "LEAST_PRODUCTS",
    "Chain",
    "DateFormat",
    "Plans",
    "Products",
    "as_text",
    "read",
    "read_plans",
    "read_products",
    "spelling",
    "text",
]
