"""The one error that users are meant to see."""

import re

_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*(?::[^@\s]*)?@")
# Outside HTTP, a question mark with no parameter after it is a wildcard.
_QUERY = re.compile(r"(https?://[^\s?]*|://[^\s?]*(?=\?[^\s=]*=))\?[^\s'\")]*")


def redact(text: str) -> str:
    """Without the passwords and signatures of any URLs in it."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


class InputError(ValueError):
    """The input or the options are at fault. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))
