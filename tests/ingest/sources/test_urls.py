"""Files on a server, and the secrets in their URLs."""

import sys
import threading
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import create_autospec

import fsspec
import paramiko
import pytest
from ingest.inputs import CLEAN, TEXT, assert_clean, load
from servers import free_port

from shelfcast.cli import main
from shelfcast.core.errors import InputError, redact
from shelfcast.core.paths import locate

SECRET = "c2VjcmV0/x9Zq"
SIGNED = f"?Expires=1750000000&Signature={SECRET}"


class Files(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        content = self.server.files.get(self.path.partition("?")[0][1:])
        if content is None or self.server.requests > self.server.allowed:
            return self.send_error(404 if content is None else 403)
        first, _, last = self.headers.get("Range", "").removeprefix("bytes=").partition("-")
        content = content[int(first) : int(last) + 1] if first else content
        self.send_response(206 if first else 200)
        if self.server.sized:
            self.send_header("Content-Length", len(content))
        self.end_headers()
        return content

    def do_GET(self):
        with suppress(ConnectionError):
            self.wfile.write(self.do_HEAD() or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path):
    CLEAN.to_csv(tmp_path / "a.zip", index=False)
    CLEAN.to_excel(tmp_path / "a.xlsx", index=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        server.files = {"a.csv": TEXT.encode(), "a.parquet": CLEAN.to_parquet(), "export": CLEAN.to_parquet()}
        server.files |= {file.name: file.read_bytes() for file in tmp_path.iterdir()}
        server.requests = 0
        server.allowed = 1000
        server.sized = True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def refusal(url):
    with pytest.raises(InputError) as caught:
        load(url)
    error = caught.value
    while error:
        assert "x9Zq" not in "".join(traceback.format_exception(error))
        error = error.__cause__ or error.__context__
    return str(caught.value)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.zip", "a.xlsx", "export"])
def test_a_link_may_expire_at_any_moment(name, server):
    assert_clean(load(url := f"{server.url}/{name}{SIGNED}"))
    for allowed in range(server.requests):
        server.requests = 0
        server.allowed = allowed
        assert f"{server.url}/{name} was refused (the server answered 403)" in refusal(url)


def test_a_server_need_not_tell_the_size(server):
    server.sized = False
    assert_clean(load(f"{server.url}/a.csv?format=csv"))


def test_a_missing_file_is_told_from_a_missing_server(server):
    assert "There is no file" in refusal(f"{server.url}/b.csv{SIGNED}")
    assert "cannot be reached" in refusal(f"http://127.0.0.1:{free_port()}/a.csv{SIGNED}")
    assert "cannot be reached" in refusal(f"sftp://ann:x9Zq@127.0.0.1:{free_port()}/a.csv")


def test_the_next_command_keeps_a_harmless_query_and_owns_up_to_a_hidden_one(server, capsys):
    assert main(["check", url := f"{server.url}/a.parquet?version=3"]) == 0
    assert url in (said := capsys.readouterr().out).partition("Next:")[2] and "in full" not in said
    assert main(["check", f"{server.url}/a.csv{SIGNED}"]) == 0
    assert "in full" in (said := capsys.readouterr().out) and "x9Zq" not in said


def test_sftp_gets_only_options_that_it_knows(monkeypatch):
    monkeypatch.setattr(paramiko, "SSHClient", client := create_autospec(paramiko.SSHClient))
    locate("sftp://ann:word@127.0.0.1:2/a.csv")
    client.return_value.connect.assert_called_once_with("127.0.0.1", port=2, username="ann", password="word")


@pytest.mark.parametrize(("scheme", "hint"), [("sftp", "shelfcast[sftp]"), ("s3", "shelfcast[s3]"), ("gs", "gcsfs")])
def test_a_missing_package_is_named(scheme, hint, monkeypatch):
    for module in ("fsspec.implementations.sftp", "s3fs", "gcsfs"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, scheme, raising=False)
    assert scheme not in fsspec.registry and hint in refusal(f"{scheme}://127.0.0.1/a.csv")


@pytest.mark.parametrize(
    "text",
    [
        "abfss://sales@acme.dfs.core.windows.net/a.csv",
        "sftp://ann@host/a.csv",
        "http://host:8080/sales@2025.csv",
        "(https://host/export?format=csv&gid=0&from=2025-01-01), and",
        "postgresql://host/db?sslmode=require#sales",
    ],
)
def test_what_is_no_secret_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("abfss://sales@acme.net/a.csv?sv=2024-01-01&sig=abc", "abfss://sales@acme.net/a.csv"),
        ("https://TOKEN@host/a.csv", "https://host/a.csv"),
        ("https://ann:1234@host:80/a.csv", "https://host:80/a.csv"),
        ("s3://key:12/3@x@bucket/a.csv", "s3://bucket/a.csv"),
        ("no https://host/a.csv?id=1BxiMVs0XRA5nFMd: check", "no https://host/a.csv: check"),
        ("https://host/a.csv?apikey=word", "https://host/a.csv"),
        ("https://host/my sales.csv?name=a (1).csv&sig=abc", "https://host/my sales.csv"),
    ],
)
def test_what_may_be_a_secret_goes(text, shown):
    assert redact(text) == shown
