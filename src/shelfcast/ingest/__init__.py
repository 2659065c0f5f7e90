"""Users' tables to validated blocks of series. Start at `chain.py`.

Imports go one way: the modules here, then `assemble`, `validate`, `sources` and `parse`.
"""

from shelfcast.ingest.arrivals import read_arrivals
from shelfcast.ingest.chain import Chain, read
from shelfcast.ingest.parse.cells import as_text, text
from shelfcast.ingest.parse.date_format import DateFormat
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.plans import Plans, read_plans
from shelfcast.ingest.products import LEAST_PRODUCTS, Products, read_products
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.stock import StockTable, read_stock
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.keys import describe

__all__ = [
    "LEAST_PRODUCTS",
    "Chain",
    "Crew",
    "DateFormat",
    "Diagnostics",
    "Plans",
    "Products",
    "StockTable",
    "as_text",
    "describe",
    "read",
    "read_arrivals",
    "read_plans",
    "read_products",
    "read_stock",
    "spelling",
    "text",
]
