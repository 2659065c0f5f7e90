"""Printing for the user's terminal and shell."""

import io
import re
import shlex
import sys
from collections.abc import Iterable

_PLAIN_ON_WINDOWS = re.compile(r"[\w.,:=+/\\-]+")


def tolerate_any_text() -> None:
    """Windows gives redirected output a code page such as cp1252, which lacks most of the world's letters."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(_quoted_for_windows, words)) if sys.platform == "win32" else shlex.join(words)


def _quoted_for_windows(word: str) -> str:
    """cmd.exe knows only double quotes. `subprocess.list2cmdline` would leave its & and | outside them."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # A backslash escapes only where it comes before a quotation mark.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'
