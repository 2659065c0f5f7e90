"""The errors that users are meant to see. None of them shows a URL's secrets."""

import re
from typing import Any, NoReturn

# A password may hold slashes and at signs. Over HTTP, digits and a slash after the colon are a port.
_CREDENTIALS = re.compile(r"\b(\w*)://(?:(?<!http://)(?<!https://)|(?![^/\s@:]*:\d+/))([^/\s]*(?::[^@\s]*@?[^/\s]*)?)@")
# Before the at sign these have a container or a user. Elsewhere a name without a password may be a token.
_NAMED = re.compile(r"abfss?|wasbs?|az|s?ftp|ssh|smb|(?:web)?hdfs")
# Outside HTTP, a question mark with no parameter after it is a wildcard. A URL that was pasted may have spaces.
_QUERY = re.compile(
    r"(https?://[^\s?]*|://[^\n?]*(?=\?[^\s=]*=))\?((?:[^\n?]*&[\w.-]+=)?\S*?)(?=['\").,:;]*(?:\s|$))",
)
_SECRET_NAME = re.compile(
    r"sig|token|key|secret|pass|pw|auth|cred|sess|hash|mac$|jwt|sas$|ticket|policy|otp|^(?:code|pin|access|api|[^vq])$",
    re.IGNORECASE,
)
_PLAIN_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,10})\d?|\d{0,10}")


def is_harmless(parameter: str) -> bool:
    """A secret may go by any name, so the value too must look as a person would write it: words, numbers or dates."""
    name, sign, value = parameter.partition("=")
    words = re.split(r"[-_.,:/+#]|%2[0CF]|%3A", value)
    return bool(sign) and not _SECRET_NAME.search(name) and all(map(_PLAIN_WORD.fullmatch, words))


def redact(text: str) -> str:
    """Without the passwords and signatures of any URLs in it."""
    text = _CREDENTIALS.sub(
        lambda url: url[0] if _NAMED.fullmatch(url[1]) and ":" not in url[2] else f"{url[1]}://", text
    )
    return _QUERY.sub(lambda url: url[0] if all(map(is_harmless, url[2].split("&"))) else url[1], text)


class InputError(ValueError):
    """The input or the options are at fault. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class WriteError(OSError):
    """A file could not be written. The message names it."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class PublishError(WriteError):
    """A forecast was made, and could not be put into the database. It has that `result`, to try again with."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def raise_unchained(error: Exception) -> NoReturn:
    """In place of another library's error, which may quote a secret. `from None` would hide that one, but keep it."""
    try:
        raise error from None
    finally:
        error.__context__ = None
