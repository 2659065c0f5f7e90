"""A real PostgreSQL on loopback, and a line to it that breaks."""

import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
from servers import free_port, wait_until

PASSWORD = "x9Zq p@ss/w#rd?:%'"
SECRET = "x9Zq"


def programs():
    """Their folder. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def url_of(port, scheme="postgresql"):
    return f"{scheme}://shop:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"


def _answers(port):
    with suppress(psycopg.OperationalError), psycopg.connect(url_of(port)):
        return True


@contextmanager
def postgresql():
    """Gives its port."""
    # It refuses to run as root, and no other user can enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="shelfcast-postgresql-") as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        how = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        setup = "-D data -U shop --pwfile password --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync"
        subprocess.run([programs() / "initdb", *setup.split()], check=True, **how)
        port = free_port()
        command = [programs() / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **how) as server:
            try:
                wait_until(lambda: _answers(port), 30)
                yield port
            finally:
                server.send_signal(signal.SIGQUIT)


@contextmanager
def cut_after(size, port):
    """The port of a proxy that closes each connection once it has carried so many bytes."""

    def carry(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server, suppress(ConnectionError):
            left = size
            while left > 0:
                source = select.select([client, server], [], [])[0][0]
                if not (content := source.recv(min(left, 2**16))):
                    return
                (server if source is client else client).sendall(content)
                left -= len(content)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=carry, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
