"""The words that mark a line of totals."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from shelfcast.core.errors import InputError
from shelfcast.ingest.parse.cells import text

TOTAL = re.compile(
    r"\b(?:(?:sub|sous-|grand ?)?total(?:s|e|es|t)?(?: g[eé]n[eé]ral| geral| complessivo)?|(?:eind|sub)?totaal|sum"
    r"|(?:zwischen)?summe|gesamt\w*|ergebnis|somme|suma(?: końcowa)?|razem|(?:общий )?итого?"
    r"|(?:total)?summa|totalsum|hovedtotal|(?:kaikki )?yhteensä|celkem|celkový součet|végösszeg|összesen?"
    r"|(?:genel )?toplam|총?[합소]계|총계|요약)\b|[合总總総小集][计計]|汇总",
    re.IGNORECASE,
)
ALL = {"all", "(all)", "overall", "alle", "tous", "todos", "全部"}
_GRAND = re.compile(
    r"grand ?total|total (?:g[eé]n[eé]ral|geral)|totale complessivo|gesamt(?:ergebnis|summe)|eindtotaal|общий итог"
    r"|suma końcowa|totalsum(?:ma)?|hovedtotal|kaikki yhteensä|celkový součet|végösszeg|genel toplam|총합?계"
    r"|[总總総][计計]",
    re.IGNORECASE,
)
_VALUE_FIELD = re.compile(
    r"(?:(?:sum|count|counta|average) of|(?:summe|anzahl|mittelwert) von|(?:somme|suma|soma|moyenne|promedio) de"
    r"|somma di|som van) .+|(?:求和|计数|平均值)项:.+|(?:合計|個数|平均) / .+",
    re.IGNORECASE,
)


def value_fields(texts: Iterable[str]) -> list[str]:
    """The distinct ones that name what a pivot table adds up, such as `Sum of Qty`."""
    return [text for text in dict.fromkeys(texts) if _VALUE_FIELD.fullmatch(text)]


def several_fields(file: str, fields: Sequence[str], remedy: str = "") -> InputError:
    return InputError(
        f"{file} is a pivot table of several values ({', '.join(fields[:5])}), which cannot be added. Export it with "
        f"only the sales in its Values{remedy}."
    )


def names_a_total(texts: np.ndarray) -> bool:
    """Whether any of the texts is blank or has a word for a total."""
    return any(not text or TOTAL.search(text) or text.casefold() in ALL for text in texts)


def total_labels(texts: np.ndarray) -> dict[str, str]:
    """What each name of a total sums: `North total` is North's, and a bare `Total` is all of its column, or ''.

    `Colgate Total` is no total, unless there is a Colgate too.
    """
    names = set(texts)
    rests = {text: TOTAL.sub("", text).strip(" :-") for text in names if TOTAL.search(text)}
    rests |= {text: "" for text in names if text.casefold() in ALL}
    return {text: rest for text, rest in rests.items() if not rest or rest in names or rest.casefold() in ALL}


def blank_or_total(ids: pd.DataFrame) -> np.ndarray:
    """In a list of series or products, the rows whose ids are all blank, or just a word for a total."""
    cells = pd.DataFrame({name: text(column) for name, column in ids.items()}, dtype=object)
    totals = cells.map(lambda cell: bool(TOTAL.fullmatch(cell.strip(" :"))))
    return ((cells == "").all(axis=1) | totals.any(axis=1)).to_numpy(bool)


def is_grand_total(label: str) -> bool:
    """Whether a label says Grand Total, in some language. Unlike Total, that cannot be a brand."""
    return bool(_GRAND.fullmatch(label))


def stray_subtotals(file: str, total: str) -> InputError:
    """The error for a report whose levels cannot be told."""
    return InputError(
        f"The rows of {file} add up to more than its {total!r}, so some are subtotals, but they are not the sums of "
        "the rows beside them. Show the pivot table in tabular form without subtotals, or export the data behind it."
    )
