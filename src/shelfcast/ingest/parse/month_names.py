"""The names of months and weekdays in other languages, from Babel, which is imported only for dates that need it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import pandas as pd

from shelfcast.core.errors import InputError

ENGLISH = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

# All of Babel's languages take seconds to load, and between them make a month of nearly any short word.
_LANGUAGES = (
    *("en", "es", "de", "fr", "pt", "it", "nl", "pl", "ru", "tr", "sv", "da", "nb", "fi", "cs", "sk", "hu", "ro", "el"),
    *("uk", "bg", "hr", "sl", "sr", "sr_Latn", "bs", "mk", "sq", "lt", "lv", "et", "is", "ca", "gl", "eu", "id", "ms"),
    *("fil", "vi", "ja", "ko", "zh", "hi", "bn", "ar", "he", "ka", "hy", "az", "kk", "uz", "af", "sw", "de_AT"),
    *("es_PE", "ar_SY"),
)
# What people and Windows write, and Babel's data lacks.
_MORE_MONTHS = {"de": {"mrz": "mar", "maerz": "mar"}}
_MORE_FILLERS = ("er", "o", "a", "as", "las", "um", "om", "alle", "kl", "den", "le", "of", "r", "roku", "года", "року")
_TOKEN = re.compile(r"\d+|[^\d\s.,/'’()_:׳\-]+")
_LEAST_LETTERS = 3


class _Vocabulary(NamedTuple):
    months: dict[str, str]
    """From each way to write a month to its English abbreviation."""
    fillers: frozenset[str]
    """Weekdays, and words such as the `de` of `3 de marzo`."""


def tokens(text: str) -> list[str]:
    """The numbers and the words, without case, accents or marks of direction."""
    return _TOKEN.findall(re.sub("[\u0300-\u036f\u200e\u200f]", "", unicodedata.normalize("NFKD", text).casefold()))


@cache
def _vocabulary(language: str) -> _Vocabulary:
    from babel import Locale

    locale = Locale.parse(language)
    contexts = ("format", "stand-alone")
    fillers = {*_MORE_FILLERS}
    for context in contexts:
        for width in ("wide", "abbreviated", "short"):
            fillers.update(*map(tokens, locale.days[context][width].values()))
    for style in ("full", "long"):
        # Outside quotes, a pattern's Latin letters are its fields.
        fillers.update(tokens(re.sub(r"'([^']*)'|[A-Za-z]", r" \1 ", locale.date_formats[style].pattern)))
    names: dict[str, str] = {}
    for context in contexts:
        for width in ("wide", "abbreviated"):
            for number, name in locale.months[context][width].items():
                if re.search(r"\d", name):
                    fillers.update(tokens(name))
                else:
                    *before, word = tokens(name)
                    fillers.update(before)
                    names[word] = ENGLISH[number - 1]
    # Each system cuts the names at a length of its own.
    cuts = {(name[:size], month) for name, month in names.items() for size in range(_LEAST_LETTERS, len(name))}
    clashes = {cut for cut, month in cuts if any((cut, other) in cuts for other in ENGLISH if other != month)}
    months = {month: month for month in ENGLISH} | {cut: month for cut, month in cuts if cut not in clashes}
    return _Vocabulary(months=months | names | _MORE_MONTHS.get(language, {}), fillers=frozenset(fillers))


def month_named(name: str) -> int | None:
    """The number of the month, in the first language that has this name."""
    if len(words := tokens(name)) != 1:
        return None
    if words[0] in ENGLISH:
        return ENGLISH.index(words[0]) + 1
    months = (_vocabulary(language).months.get(words[0]) for language in _LANGUAGES)
    return next((ENGLISH.index(month) + 1 for month in months if month), None)


def _in_english(words: list[str], vocabulary: _Vocabulary) -> str | None:
    """A date's numbers and its month in English. `None` if a word is unknown, or there is no word."""
    if all(map(str.isdigit, words)):
        return None
    named = [place for place, word in enumerate(words) if word in vocabulary.months]
    # Tuesday is mar in several languages. It comes before the month, or before a date that is all numbers.
    month = named[-1] if named and sum(map(str.isdigit, words)) < 3 else None
    kept = []
    for place, word in enumerate(words):
        if place == month or word.isdigit():
            kept.append(vocabulary.months.get(word, word))
        elif word not in vocabulary.fillers:
            return None
    return " ".join(kept) if month is not None or len(kept) == 3 else None


def translate(days: pd.Index, language: str) -> pd.Index:
    """Dates as their numbers and an English month, with a space between them. Other texts stay as they are."""
    vocabulary = _vocabulary(language)
    return pd.Index([_in_english(tokens(day), vocabulary) or day for day in days], dtype=object)


def _readings(days: Iterable[str]) -> dict[str, list[str | None]]:
    """The dates in English, by each of the languages that read the most of them. Empty unless that is over half."""
    worded = [words for words in map(tokens, days) if not all(map(str.isdigit, words))]
    readings = {language: [_in_english(words, _vocabulary(language)) for words in worded] for language in _LANGUAGES}
    known = {language: sum(map(bool, reading)) for language, reading in readings.items()}
    most = max(known.values())
    return {language: readings[language] for language in known if known[language] == most > len(worded) / 2}


def language_of(days: Iterable[str]) -> str | None:
    """A language in which most of these texts can be read."""
    return next(iter(_readings(days)), None)


def only_language(days: pd.Index, where: str) -> str | None:
    """As `language_of`, but raises if two languages disagree: listopad is October in Zagreb, and November in Prague."""
    readings = _readings(days)
    if "en" in readings:
        return "en"
    for versions in zip(*readings.values(), strict=True):
        if len(found := sorted(set(filter(None, versions)))) > 1:
            raise InputError(
                f"{where}: a date is {found[0]!r} in one language and {found[1]!r} in another. Export the dates "
                "with the month as a number."
            )
    return next(iter(readings), None)
