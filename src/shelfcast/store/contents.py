"""What a run folder holds, and reading it.

run.json                 names the run that is current: replacing it commits a run
forecast.csv ...         exports and report.html, for people and other programs
.shelfcast/run-*/        the run itself, as typed Parquet, and the files of earlier ones that it still uses
.shelfcast/resume-*/     the fits of a run that has not finished
.shelfcast/exports.json  the ledger of the exports
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shelfcast.core.errors import InputError
from shelfcast.core.paths import is_local
from shelfcast.core.schema import FORMAT
from shelfcast.store.parts import Parts

STORE, RECORD, REPORT = ".shelfcast", "run.json", "report.html"


def part_path(run: Path, table: str, number: int) -> Path:
    return run / f"{table}-{number:06}.parquet"


def store_of(folder: Path) -> Path:
    return (folder.resolve() if is_local(folder) else folder) / STORE


def read_record(folder: Path) -> dict[str, Any]:
    return json.loads((folder / RECORD).read_text(encoding="utf-8"))


def listing(record: Mapping[str, Any]) -> tuple[str, dict[str, list[tuple[str, str]]]]:
    """The record's own run, and each table's files as (run, name). No path in a record can lead out of the store."""
    own = Path(record["store"]).name
    return own, {
        table: [(Path(file).parent.name or own, Path(file).name) for file in files]
        for table, files in record["tables"].items()
    }


def read_run(folder: Path) -> tuple[dict[str, Parts], dict[str, Any]]:
    try:
        info = read_record(folder)
        if info["format"] > FORMAT:
            raise InputError(
                f"{folder} was written by a newer shelfcast, in format {info['format']}. Upgrade to open it."
            )
        store, (_, listed) = store_of(folder), listing(info)
        runs = {run for files in listed.values() for run, _ in files}
        found = {(run, path.name): path for run in runs for path in (store / run).iterdir()}
        del info["store"], info["tables"]
        return {name: Parts(tuple(found[file] for file in files)) for name, files in listed.items()}, info
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{folder} does not hold a whole run ({error}). Name the folder that was given as --out, "
            f"with its {RECORD} and its hidden {STORE} folder."
        ) from None
