"""A stored forecast as the pipeline's own objects again: its settings, periods, blocks and model."""

from dataclasses import fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from shelfcast.config.settings import NO_TABLES, Settings
from shelfcast.core.errors import InputError
from shelfcast.core.lazy import cached_property
from shelfcast.core.panel import Driver
from shelfcast.core.paths import shown
from shelfcast.core.schema import own_name
from shelfcast.core.timeline import Timeline
from shelfcast.ingest import Description
from shelfcast.pipeline.job import Job
from shelfcast.store.contents import read_run
from shelfcast.store.history import StoredBlock
from shelfcast.store.model import StoredModel, read_model
from shelfcast.store.parts import Tables, read_part


class StoredRun:
    def __init__(self, tables: Tables, info: dict[str, Any]) -> None:
        self.tables, self.info = tables, info
        options = {option.name: info["settings"].get(option.name) for option in fields(Settings)}
        # The joined tables have been read into the run, and the other three held for one command.
        self.settings = Settings.of(options | NO_TABLES | dict.fromkeys(["workers", "scheduler", "discard"]))
        self.drivers = tuple(Driver(**one | {"levels": tuple(one["levels"])}) for one in info["input"]["drivers"])

    @classmethod
    def read(cls, folder: Path) -> Self:
        tables, info = read_run(folder)
        if info["command"] != "forecast":
            raise InputError(f"{shown(folder)} holds the results of shelfcast {info['command']}, not of a forecast.")
        return cls(Tables(dict(tables)), info)

    @cached_property
    def timeline(self) -> Timeline:
        periods, read = self.tables["periods"], self.info["input"]
        return Timeline(
            dates=pd.DatetimeIndex(periods.date).rename(None),
            starts=pd.DatetimeIndex(periods.start).rename(None),
            slots=periods.slot.to_numpy(),
            freq=str(self.settings.freq),
            days=read["days"],
            seasons=self.settings.season or (1,),
            end=read["periods"],
            partial=tuple(read["partial"]),
            lengths=periods.days.to_numpy() if "days" in periods else None,
        )

    @cached_property
    def blocks(self) -> list[StoredBlock]:
        columns = [*self.settings.ids, *self.settings.attributes]
        wanted = [*columns, own_name("hash", columns)]
        parts = self.tables.parts("history")
        others = (
            self.tables.parts(name) if name in self.tables else [None] * len(parts) for name in ("recent", "inherited")
        )
        blocks = []
        for part, recent, inheritance in zip(parts, *others, strict=True):
            named = read_part(part if recent is None else recent, wanted).to_pandas()
            blocks.append(
                StoredBlock(
                    part=part,
                    recent=recent,
                    keys=named[columns],
                    hashes=named[wanted[-1]].to_numpy(),
                    drivers=self.drivers,
                    extent=self.timeline.extent,
                    inheritance=inheritance,
                )
            )
        return blocks

    @property
    def description(self) -> Description:
        return Description.of(self.info["input"]["description"])

    @cached_property
    def keys(self) -> pd.DataFrame:
        return pd.concat([block.keys for block in self.blocks], ignore_index=True)

    @cached_property
    def hashes(self) -> np.ndarray:
        """Row for row with `keys`."""
        return np.concatenate([block.hashes for block in self.blocks])

    @property
    def has_model(self) -> bool:
        return "model" in self.tables

    def check_model(self) -> None:
        if not self.has_model:
            raise InputError(
                "This run was stored by shelfcast 0.1.0, which kept no model to predict from. Run forecast again."
            )

    @cached_property
    def model(self) -> StoredModel:
        self.check_model()
        return read_model(self.tables.parts("model")[0])

    def job(self, settings: Settings) -> Job:
        """For `predict`, which fits nothing and so needs no `models`."""
        return Job(
            settings=settings, timeline=self.timeline, calendar=self.model.calendar, drivers=self.drivers, models={}
        )
