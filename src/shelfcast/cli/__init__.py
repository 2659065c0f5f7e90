"""The `shelfcast` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from shelfcast.cli.arguments import parse
from shelfcast.cli.terminal import tolerate_any_text
from shelfcast.core.errors import InputError, redact


@contextmanager
def _lasting() -> Iterator[None]:
    """What imports make is never garbage, and a small run would spend a second searching it for cycles."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def main(words: Sequence[str] | None = None) -> int:
    tolerate_any_text()
    try:
        options = parse(words)
        # Without `words` this process is the command's own.
        with _lasting() if words is None else nullcontext():
            from shelfcast.cli import commands

        return getattr(commands, options.pop("command"))(**options) or 0
    except InputError as error:
        print(f"shelfcast: {error}", file=sys.stderr)
        return 2
    except OSError as error:
        print(f"shelfcast: {redact(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("shelfcast: interrupted", file=sys.stderr)
        return 1
