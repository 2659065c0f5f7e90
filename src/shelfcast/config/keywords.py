"""A command's options as the keywords of a Python function."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any, TypeVar, cast

from shelfcast.config.options import Options, check_names
from shelfcast.core.errors import InputError

Shown = TypeVar("Shown", bound=Callable[..., Any])

# What other libraries call the table of sales.
_TABLE_KEYWORDS = ("df", "y", "series", "data", "endog")


def takes(kind: type[Options], shown: Shown) -> Callable[[Callable[..., Any]], Shown]:
    """Make a function or method with `**options` look like `shown`, and refuse a wrong call with advice.

    `shown` is its twin in `signatures`, which `make reference` writes for every use of this decorator, from the
    function's own parameters and docstring and the fields of `kind`. The keywords are spelled out there because jedi,
    which notebooks and many editors use, does not complete `**options: Unpack[...]`.
    """

    def decorate(function: Callable[..., Any]) -> Shown:
        own = [one for one in inspect.signature(function).parameters.values() if one.kind is not one.VAR_KEYWORD]
        positional = [one.name for one in own if one.kind is not one.KEYWORD_ONLY]
        tables = [name for name in positional if name != "self"]
        declared = [one.name for one in fields(kind)]
        known = [*declared, "config", *(one.name for one in own if one.kind is one.KEYWORD_ONLY)]

        @wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            if len(arguments) > len(positional):
                raise InputError(f"{function.__name__} takes its options by name, such as {declared[0]}=...")
            advice = dict.fromkeys(_TABLE_KEYWORDS, f"The table is the first argument, {tables[0]}.") if tables else {}
            check_names({name: value for name, value in keywords.items() if name not in tables}, known, advice)
            return function(*arguments, **keywords)

        checked.__doc__ = shown.__doc__
        checked.__signature__ = _without_types(inspect.signature(shown))  # type: ignore[attr-defined]
        return cast(Shown, checked)

    return decorate


def _without_types(signature: inspect.Signature) -> inspect.Signature:
    """`help` prints a signature as one line, in which the types of forty options would hide their names."""
    return signature.replace(parameters=[one.replace(annotation=one.empty) for one in signature.parameters.values()])
