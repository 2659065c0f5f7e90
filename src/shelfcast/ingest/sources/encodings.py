"""Guessing the encoding of text files."""

import codecs
import re
from collections.abc import Sequence

from shelfcast.ingest.sources.files import File

_SAMPLE_BYTES = 2**22
_BETWEEN_CELLS = re.compile(rb'[\t;,|"\r\n]')


def is_code_page(encoding: str | None) -> bool:
    """Whether a guess is of the kind that may be wrong. The UTF encodings are unmistakable."""
    return encoding is not None and not encoding.startswith("utf")


def detect(file: File) -> str | None:
    """`None` if the file is no text."""
    if not (sample := _sample(file)):
        return "utf-8"
    import chardet

    # With few accents, code pages of DOS and old printers would fit as well as those that people use.
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(sample, encoding_era=era, max_bytes=len(sample) + 1, compat_names=False)["encoding"]
    return found and codecs.lookup(found).name


def agreed(files: Sequence[File], guesses: Sequence[str | None]) -> list[str | None]:
    """The guesses, changed so that files with a name in common read it alike. Otherwise it would be two series.

    The file with the most names that are not ASCII has the best guess, so the others follow it.
    """
    found = list(guesses)
    doubtful = [place for place, guess in enumerate(guesses) if is_code_page(guess)]
    if len({guesses[place] for place in doubtful}) < 2:
        return found
    names = {place: _names(files[place]) for place in doubtful}
    read_as: dict[bytes, str] = {}
    for place in sorted(doubtful, key=lambda place: -len(names[place])):
        others = dict.fromkeys(read_as[name] for name in names[place] if name in read_as)
        found[place] = next((one for one in others if _decodes(names[place], one)), guesses[place])
        read_as = dict.fromkeys(names[place], str(found[place])) | read_as
    return found


def _sample(file: File) -> bytes:
    """The first part of the file that is not plain ASCII, since the first accent may come late. Empty if all is."""
    with file.open() as stream:
        size = 0
        while (part := stream.read(_SAMPLE_BYTES) + stream.readline(_SAMPLE_BYTES)).isascii() and b"\0" not in part:
            if not part:
                break
            file.check_expansion(size := size + len(part))
    return part


def _names(file: File) -> list[bytes]:
    """The distinct cells of the sample that are not ASCII."""
    return [cell.strip() for cell in dict.fromkeys(_BETWEEN_CELLS.split(_sample(file))) if not cell.isascii()]


def _decodes(names: Sequence[bytes], encoding: str) -> bool:
    try:
        b"\n".join(names).decode(encoding)
    except UnicodeError:
        return False
    return True
