"""The words by which an export says that a line is no ordinary sale, in its headings and in its cells."""

import re
import unicodedata
from functools import lru_cache

from shelfcast.ingest.parse.headings import split_camel_case

# A `refund` is a line of its own. `refunded` stands on the sale that was undone.
_WORDS = {
    "void": r"void(?:ed)?|cancell?(?:ed|ation)?|storn(?:o|iert|ierung|ato)|annul(?:ee?|ation|lat[oa]|lamento|lerad)"
    r"|anulad[oa]|anulacion|anulowan[eyao]|cancelad[oa]|cancelacion|cancelamento|geannuleerd|makulerad|iptal"
    r"|отмен(?:а|ен[оа]?)|已?(?:取消|作废)|キャンセル|취소",
    "refund": r"refund|rfnd|return|rtn|credit (?:note|memo)|chargeback|(?:ruck)?erstattung|retoure?|ruckgabe|gutschrift"
    r"|remboursement|avoir|reembolso|devolucion|devolucao|estorno|nota de credito|rimborso|reso|terugbetaling"
    r"|creditnota|retur|zwrot|iade|возврат|退款|退货|退貨|返金|返品|환불|반품",
    "refunded": r"refunded|returned|(?:ruck)?erstattet|retourniert|remboursee?|retournee?|reembolsad[oa]|devuelt[oa]"
    r"|devolvid[oa]|rimborsat[oa]|terugbetaald|已退[款货]",
    "partly": r"partial(?:ly)? (?:refund|return)(?:ed)?|teilweise erstattet|部分退款",
    "other": r"adjustment|(?:stock )?transfer|(?:.* )?fee|liquidations?|retrocharge|guarantee claim|waste|wastage"
    r"|write off|purchase order|draft|quot(?:e|ation)(?: sent)?|estimate|failed|declined|deleted|anpassung|ubertrag"
    r"|ajuste|ajustement|transfert",
    "sale": r"sales?|sold|order|invoice|payment|receipt|verkauf|bestellung|rechnung|vente|commande|facture|venta"
    r"|pedido|factura|venda|vendita|ordine|verkoop|sprzedaz|продажа|销售|売上|販売|注文|판매",
    "done": r"completed?|paid|shipped|delivered|fulfilled|closed|done|approved|confirmed|settled|success(?:ful)?|ok"
    r"|regular|normal|abgeschlossen|bezahlt|payee?|terminee?|pagad[oa]|completad[oa]|已完成",
}
_CELLS = {
    meaning: re.compile(
        rf"(?:(?:sales?|customer|pos|order|invoice|item|line|full|fully|shipped|chargeback|a to z|wc|post|out) )?"
        rf"(?:{words})"
        r"(?: (?:order|receipt|line|item|sale|transaction|(?:by|to) \w+))?"
    )
    for meaning, words in _WORDS.items()
}
_OF_A_SALE = (
    r"(?:(?:transaction|trans|txn|tx|event|document|doc|line|item line|record|row|entry|order|sales?|receipt|invoice"
    r"|check|billing|move(?:ment)?|operation|financial|payment|fulfill?ment|delivery) ?)?"
)
TYPE = re.compile(
    rf"{_OF_A_SALE}(?:type|kind)|transaction|action|operation|typ|(?:beleg|buchungs|vorgangs|transaktions)?(?:art|typ)"
    r"|vorgang|(?:tipo|type)(?: d[ei]? ?(?:transac\w+|transazione|documento?|opera\w+|movim\w+))?|(?:交易|订单)?类型"
    r"|取引区分|トランザクションの種類|тип(?: операции)?"
)
STATUS = re.compile(
    rf"{_OF_A_SALE}(?:status|state)|(?:bestell|auftrags|zahlungs)status|statut|etat|estado|estatus|stato|situacao"
    r"|(?:订单|交易)?状态|ステータス|статус"
)
_OF_A_FLAG = re.compile(r"^(?:is|was|has|ist) | (?:flag|yn|y n|ind|indicator)$")
_OF_A_STAMP = re.compile(r"^date (?:of )?| (?:at|on|date|time|am)$")
_REASON = re.compile(r"(?: [-–] |: | ?\().*")
# Beside these, a Transfer is a way to pay.
PAID_BY = re.compile(r"cash|(?:credit |debit )?card|cheque|paypal|bar|efectivo|especes")
# Beside these, a Return is a ticket.
ONE_WAY = re.compile(r"single|one ?way|einfach|aller(?: simple)?|enkele?(?: reis)?|enkel")


def plain(words: str) -> str:
    """In lower case, without Latin accents or punctuation: `isVoid?` is `is void`."""
    spaced = split_camel_case(words).casefold()
    bare = re.sub("(?<=[a-zе])[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFC", bare)).strip()


@lru_cache(maxsize=10_000)
def meaning(cell: str) -> str:
    """A key of `_WORDS`, `unknown`, or empty for a blank. The whole cell must match: `Return ticket` is unknown."""
    words = plain(cell)
    return next((name for name, pattern in _CELLS.items() if pattern.fullmatch(words)), words and "unknown")


def cell_meaning(cell: str) -> str:
    """As `meaning`, but allowing a plural or a reason. A heading allows neither: `Returns` heads a quantity."""
    kind = _REASON.sub("", cell)
    found = (meaning(words) for words in (cell, kind, kind.removesuffix("s").removesuffix("S")))
    return next((one for one in found if one not in ("", "unknown")), meaning(cell))


def flag_meaning(heading: str) -> str:
    """What a yes means under a heading such as `is_refund`."""
    return meaning(_OF_A_FLAG.sub("", plain(heading)))


def stamp_meaning(heading: str) -> str:
    """What a date means under a heading such as `cancelled_at`."""
    return meaning(_OF_A_STAMP.sub("", plain(heading)))
