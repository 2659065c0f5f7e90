"""The `shelfcast` command. Nothing heavy is imported until a command runs."""

import sys
from collections.abc import Sequence

from shelfcast.cli.arguments import parse
from shelfcast.cli.terminal import tolerate_any_text
from shelfcast.core.errors import InputError, redact


def main(words: Sequence[str] | None = None) -> int:
    tolerate_any_text()
    try:
        options = parse(words)
        from shelfcast.cli import commands

        getattr(commands, options.pop("command"))(**options)
    except InputError as error:
        print(f"shelfcast: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"shelfcast: {redact(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("shelfcast: interrupted", file=sys.stderr)
        return 1
    return 0
