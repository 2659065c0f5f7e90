"""Users' tables to validated blocks of series. Start at `chain.py`.

Imports go one way: the modules here, then `assemble`, `validate`, `sources` and `parse`.
"""

from shelfcast.ingest.arrivals import read_arrivals
from shelfcast.ingest.assemble.blocks import restated
from shelfcast.ingest.assemble.successors import Successors
from shelfcast.ingest.chain import Chain, block_size, read
from shelfcast.ingest.delivery import Delivery, Earlier, read_later
from shelfcast.ingest.overrides import Overrides
from shelfcast.ingest.parse.cells import as_text, text
from shelfcast.ingest.parse.headings import spelling
from shelfcast.ingest.plans import Plans, read_plans
from shelfcast.ingest.products import LEAST_PRODUCTS, Products, read_products
from shelfcast.ingest.sources.crew import Crew
from shelfcast.ingest.stock import StockTable, read_stock
from shelfcast.ingest.validate.description import Description
from shelfcast.ingest.validate.diagnostics import Diagnostics
from shelfcast.ingest.validate.keys import describe
from shelfcast.ingest.validate.later_sales import EarlierSales

__all__ = [
    "LEAST_PRODUCTS",
    "Chain",
    "Crew",
    "Delivery",
    "Description",
    "Diagnostics",
    "Earlier",
    "EarlierSales",
    "Overrides",
    "Plans",
    "Products",
    "StockTable",
    "Successors",
    "as_text",
    "block_size",
    "describe",
    "read",
    "read_arrivals",
    "read_later",
    "read_plans",
    "read_products",
    "read_stock",
    "restated",
    "spelling",
    "text",
]
