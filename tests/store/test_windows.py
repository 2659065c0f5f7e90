"""Files in use, code pages and cmd.exe, as on Windows. And writes that fail anywhere."""

import errno
import gc
import io
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from shops import quick, series

import shelfcast
from shelfcast.cli import main
from shelfcast.cli.terminal import command_line
from shelfcast.core import isolated


@pytest.fixture(scope="module")
def results():
    options = {"old": {"cover": 3}, "new": {}, "xlsx": {"format": "xlsx"}}
    return {name: quick(series("a", [3 + place] * 30), **options[name]) for place, name in enumerate(options)}


def contents(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def hold(path, patch):
    def replace(source, target, move=Path.replace):
        if path in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied")
        return move(source, target)

    patch.setattr(Path, "replace", replace)


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize("name", ["forecast.csv", "series.csv", "cover.csv", "report.html", "run.json"])
def test_an_export_that_is_open_is_named_and_the_folder_stays_whole(name, links, results, tmp_path, monkeypatch):
    results["old"].save(tmp_path)
    before = contents(tmp_path)
    if not links:
        monkeypatch.setattr(os, "link", Mock(side_effect=OSError))
    with monkeypatch.context() as patch, pytest.raises(OSError, match=f"{tmp_path / name} .*close it"):
        hold(tmp_path / name, patch)
        results["new"].save(tmp_path)
    assert contents(tmp_path) == before
    results["new"].save(tmp_path)
    assert shelfcast.load(tmp_path).forecast.equals(results["new"].forecast)
    assert not (tmp_path / "cover.csv").exists() and not list(tmp_path.rglob("earlier-*"))


class FullDisk(io.BytesIO):
    def write(self, _):
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("name", ["forecast.xlsx", "history.parquet", "report.html", "run.json", "exports.json"])
def test_a_write_that_fails_names_its_file(name, results, tmp_path, monkeypatch):
    def opening(path, mode="r", *others, real=Path.open, **options):
        full = mode == "wb" and all(part in path.name for part in name.split("."))
        return FullDisk() if full else real(path, mode, *others, **options)

    monkeypatch.setattr(Path, "open", opening)
    with pytest.raises(OSError, match=name.replace(".", ".*") + r" cannot be written \(No space") as caught:
        results["xlsx"].save(tmp_path)
    assert caught.value.errno == errno.ENOSPC
    # XlsxWriter leaves its archive open, and that complains as it is collected.
    del caught
    gc.collect()


def test_any_id_can_be_printed_in_any_code_page(tmp_path, monkeypatch):
    series("Łódź", [3] * 30).to_csv(tmp_path / "Łódź.csv", index=False)
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert main(["check", str(tmp_path / "Łódź.csv")]) == 0
    assert r"\u0141ód\u017a" in output.buffer.getvalue().decode("cp1252")


def test_printed_commands_suit_cmd(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    words = [r"C:\till\a.csv", "store,item", "Units Sold", "R&D", "", "C:\\my sales\\", '5" pot']
    assert command_line(words) == r'C:\till\a.csv store,item "Units Sold" "R&D" "" "C:\my sales\\" "5"" pot"'


def test_helpers_are_in_a_group_that_ctrl_c_does_not_reach(monkeypatch):
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
    monkeypatch.setattr(subprocess, "Popen", start := Mock())
    monkeypatch.setattr(isolated, "_idle", [])
    isolated._helper()
    assert start.call_args.kwargs["creationflags"] == 512
