"""One run at a time in a folder."""

import json
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psutil
from filelock import FileLock, Timeout

from shelfcast.core.errors import InputError
from shelfcast.core.paths import created, is_local, remove

_RENEW_SECONDS, _LEASE_SECONDS = 10, 120


def _in_use(store: Path) -> InputError:
    return InputError(f"--out: another run is writing to {store.parent}. Wait for it to end, or name another folder.")


@contextmanager
def locked(store: Path) -> Iterator[None]:
    if not is_local(store):
        with _leased(store):
            yield
        return
    try:
        held = FileLock(store / "lock").acquire(timeout=0)
    except Timeout:
        raise _in_use(store) from None
    with held:
        yield


@contextmanager
def _leased(store: Path) -> Iterator[None]:
    """Object stores have no locks. A lease ends when it is not renewed, or when its process on this host has gone."""
    path, mine = store / "lease.json", {"host": socket.gethostname(), "pid": os.getpid(), "token": uuid4().hex}
    with suppress(FileNotFoundError):
        theirs = json.loads(path.read_text())
        gone = theirs["host"] == mine["host"] and not psutil.pid_exists(theirs["pid"])
        if not gone and time.time() - theirs["time"] < _LEASE_SECONDS:
            raise _in_use(store)

    def renew() -> None:
        with created(path) as file:
            file.write(json.dumps(mine | {"time": time.time()}).encode())

    def held() -> bool:
        with suppress(FileNotFoundError):
            return json.loads(path.read_text())["token"] == mine["token"]
        return False

    def keep() -> None:
        while not done.wait(_RENEW_SECONDS):
            with suppress(OSError):
                if held():
                    renew()

    renew()
    time.sleep(1)  # Of two runs that start together, the later write wins.
    if not held():
        raise _in_use(store)
    done = threading.Event()
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()
        if held():
            remove(path)
