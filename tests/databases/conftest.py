"""An empty database for each test."""

import traceback
from dataclasses import dataclass

import pandas as pd
import pytest
import sqlalchemy as sa
from postgres import SECRET, postgresql, programs, url_of
from servers import require

from shelfcast import InputError


@dataclass
class Database:
    url: str
    """For shelfcast."""
    engine: sa.Engine
    """For the test."""

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def put(self, name, frame):
        frame.to_sql(name, self.engine, index=False)
        return f"{self.url}#{name}"

    def rows(self, table):
        with self.engine.connect() as connection:
            found = connection.exec_driver_sql(f"select * from {table}")
            return pd.DataFrame(found.fetchall(), columns=list(found.keys()))

    def tables(self):
        return sorted(sa.inspect(self.engine).get_table_names())

    def through(self, port):
        return self.url.replace(f":{self.engine.url.port}/", f":{port}/")


@pytest.fixture(scope="session")
def server():
    require(programs(), "PostgreSQL")
    with postgresql() as port:
        engine = sa.create_engine(url_of(port, "postgresql+psycopg"), isolation_level="AUTOCOMMIT")
        yield Database(url_of(port), engine)
        engine.dispose()


@pytest.fixture
def database(request, tmp_path):
    """SQLite, or what the test asks for by its scheme. pg8000 stands for the drivers that have no fast way."""
    if (scheme := getattr(request, "param", "sqlite")) == "sqlite":
        url = own = f"sqlite:///{tmp_path / 'shop.db'}"
    else:
        server = request.getfixturevalue("server")
        server.run("drop schema if exists public, mart cascade", "create schema public")
        url, own = url_of(server.engine.url.port, scheme), server.engine.url
    engine = sa.create_engine(own)
    yield Database(url, engine)
    engine.dispose()


@pytest.fixture
def refusal():
    """The message of a call that must fail, with no password in any of its tracebacks."""

    def refused(function, *arguments, kind=InputError, **options):
        with pytest.raises(kind) as caught:
            function(*arguments, **options)
        error = caught.value
        while error:
            assert SECRET not in "".join(traceback.format_exception(error))
            error = error.__cause__ or error.__context__
        return str(caught.value)

    return refused
