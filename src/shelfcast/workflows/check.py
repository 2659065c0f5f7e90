"""`shelfcast check`: how the input was understood, with nothing fitted."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from shelfcast.config.settings import FORMATS
from shelfcast.core.errors import InputError
from shelfcast.core.paths import make_folder, shown, written
from shelfcast.core.words import count, period_name, printable, titled
from shelfcast.execution.scheduler import datum, task
from shelfcast.pipeline.clean.gaps import Change, find_gaps
from shelfcast.pipeline.clean.sites import Sites
from shelfcast.pipeline.job import Job
from shelfcast.store.exports import form_of, write_frames
from shelfcast.store.history import Block, as_recorded, open_block
from shelfcast.tables.layout import Layout, in_id_order, ranks, ranks_by_block
from shelfcast.workflows.start import Start

_TREATMENTS = {
    "zero": "with no row: taken as no sale",
    Change.MISSING: "blank, or silent in what looks like an outage: filled in",
    Change.OUTLIER: "with an implausible zero or a freak value: replaced",
    Change.CLOSED: "closed: stepped over",
    Change.STOCK_OUT: "sold out: filled in",
}


def _count_gaps(block: Block, job: Job, sites: Sites) -> dict[object, float]:
    panel = open_block(block)
    gaps = find_gaps(panel, sites, job)
    zeros = np.isnan(panel.sales[:, : sites.origin]) & (gaps.demand == 0)
    found: dict[object, float] = {change: int((gaps.changes == change).sum()) for change in Change}
    found |= {
        "zero": int(zeros.sum()),
        "ended": int(gaps.traits.ended.sum()),
        "slow": int(gaps.traits.intermittent.sum()),
    }
    return found | {"units": float(np.nansum(panel.sales))}


def findings(start: Start) -> str:
    chain, job = start.chain, start.job
    settings, timeline = job.settings, job.timeline
    common = datum(job), datum(start.totals.at(timeline.end, job).sites)
    found: Counter[object] = Counter()
    for part in start.runner.scheduler.run(
        "gaps", [task(_count_gaps, datum(block), *common) for block in start.blocks]
    ):
        found.update(part)
    unit = period_name(timeline.freq)
    ids = settings.ids
    writing = {"encoding": settings.encoding, "dates as": settings.date_format, "decimal mark": settings.decimal}
    files = f" in {count(len(chain.files), 'file')}" if len(chain.files) > 1 else ""
    examples = chain.keys[ids].iloc[np.argsort(ranks(chain.keys[ids]))[: 3 if ids else 0]].astype(str).to_numpy()
    layout = chain.description.layout
    sales = f"a column per {layout.wide.across}" if layout.wide else settings.target or "one for each row"
    rows = {
        "Read": [
            f"{chain.files[0] if not files else chain.source}: {count(chain.rows, 'row')}{files}, "
            f"{len(chain.rejected):,} rejected",
            ", ".join(f"{what} {how}" for what, how in writing.items() if how),
        ],
        "Layout": ["; ".join(layout.phrases())],
        "Columns": [
            f"series: {', '.join(ids) or 'only one'}; dates: {settings.time}; sales: {sales}",
            ", ".join(f"{driver.name} ({driver.kind})" for driver in chain.drivers),
        ],
        "Periods": [
            f"{count(timeline.end, unit)} ({timeline.freq}), {timeline.label(0)} to {timeline.label(timeline.end - 1)}"
            + ", summed from the rows" * (chain.lines_from is not None),
            *(f"{timeline.label(t)} is only partly covered, and is not fitted as recorded" for t in timeline.partial),
        ],
        "Series": [
            f"{len(chain.keys):,}, of which {found['slow']:,} sell slowly and {found['ended']:,} have ended",
            "; ".join(printable(" / ".join(key)) for key in examples) + "; ..." * (len(chain.keys) > 3),
        ],
        "Units": [f"{found['units']:,.2f}".removesuffix(".00")],
        "Gaps": [f"{count(found[kind], unit)} {text}" for kind, text in _TREATMENTS.items() if found[kind]] or ["none"],
    }
    return "\n".join(titled(rows))


def check_tidy_path(path: Path) -> None:
    if form_of(path) not in FORMATS or path.is_dir():
        raise InputError(f"--out takes a file that ends in .csv, .xlsx or .parquet, and {path} is none.")


def write_tidy(start: Start, path: Path) -> None:
    """The sales as recorded: a row for each series and period that has a value."""
    chain, layout = start.chain, Layout(start.job)
    names = (name.partition(" [")[0] for name in chain.files)
    if path.exists() and any(name == shown(path) or (Path(name).exists() and path.samefile(name)) for name in names):
        raise InputError(f"--out would replace {path}, which is the input. Name another file.")

    def parts() -> Iterator[pd.DataFrame]:
        by_block = ranks_by_block(chain.keys[start.job.settings.ids], start.blocks)
        for panel, rank in zip(map(as_recorded, start.blocks), by_block, strict=True):
            rows, periods = np.nonzero(~np.isnan(panel.sales))
            columns = {"row": rows, "period": periods, "actual": panel.sales[rows, periods]}
            yield layout.of_series("tidy", columns, panel.keys, rank)

    make_folder(path.parent)
    with written(path) as file:
        write_frames(parts() if chain.large else [in_id_order(list(parts()))], "sales", form_of(path), file)
