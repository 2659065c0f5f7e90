"""Connections to a database, through SQLAlchemy, and what to tell the user when one fails."""

import re
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from shelfcast.core.database_url import PACKAGES, DatabaseUrl
from shelfcast.core.errors import InputError, raise_unchained

if TYPE_CHECKING:
    from sqlalchemy import Engine

LOCK_SECONDS = 60
"""How long to wait for a table that someone else has locked."""

# Left to itself, libpq waits for hours on a server that has fallen silent.
_LIBPQ = {"connect_timeout": "20", "keepalives_idle": "60", "keepalives_interval": "10", "keepalives_count": "6"}
_DRIVERS = {"MySQLdb": "mysqlclient", "psycopg2": "psycopg2-binary", "mysql": "mysql-connector-python"}
_WRAPPING = re.compile(r"^(?:\w+: )?\[libpq] (?:Failed to execute query '.*?'|[^:]*): |ERROR: +", re.DOTALL)
# A message may quote a column called closed or lost_sales, so no single common word will do.
_REMEDIES = {
    r"password (?:auth|supplied)|access denied|login failed|role .* does not exist": "Check the user and the password.",
    r"read-?only (?:transaction|database)": "Reading never changes a database, and publishing needs a writable one.",
    r"permission denied|must be owner": "Ask the database's owner for that right.",
    r"is locked|lock timeout": "Another program is holding it. Try again when that has finished.",
    r"connection refused|(?:resolve|translate) host|timeout expired|is unreachable|no route to|can't .*connect": (
        "Check the host and the port, and that the server is running."
    ),
    r"server closed|connection (?:is|has been) (?:closed|lost)|(?:lost|terminating) connection|reset by peer"
    r"|broken pipe|network error|eof detected|connection timed out": "The connection was lost. Try again.",
}


def has_fast_drivers(url: DatabaseUrl) -> bool:
    """Whether this is PostgreSQL by psycopg and ADBC. They take the same parameters as psycopg2, so serve its URLs."""
    fits = url.dialect == "postgresql" and url.driver in ("", "psycopg", "psycopg2")
    return fits and all(map(find_spec, ("psycopg", "adbc_driver_postgresql")))


def engine_for(url: DatabaseUrl, *, writes: bool) -> "Engine":
    """Nothing is connected yet. A URL that cannot work here is refused."""
    if not find_spec("sqlalchemy") or (url.scheme == "postgresql" and not has_fast_drivers(url)):
        extra = "postgresql" if url.dialect == "postgresql" else "database"
        raise InputError(f'{url.address} needs packages that are not installed. Run: pip install "shelfcast[{extra}]"')
    _check_file(url, writes)
    import sqlalchemy as sa

    try:
        return sa.create_engine(_for_sqlalchemy(url, writes), poolclass=sa.NullPool, hide_parameters=True)
    except ImportError as error:
        module = (error.name or url.driver).partition(".")[0]
        message = f"{url.address} needs a driver that is not installed. Run: pip install {_DRIVERS.get(module, module)}"
    except sa.exc.NoSuchModuleError:
        remedy = f"Run: pip install {PACKAGES[url.dialect]}" if url.dialect in PACKAGES else "Check its spelling."
        message = f"{url.address}: SQLAlchemy has no driver called {url.scheme}. {remedy}"
    except (sa.exc.SQLAlchemyError, ValueError, TypeError) as error:
        message = f"{url.address} is not a URL that its driver takes {explained(error, url)}"
    raise_unchained(InputError(message))


def _check_file(url: DatabaseUrl, writes: bool) -> None:
    if not (file := url.file):
        return
    if file.is_dir() or file.name == ":memory:":
        raise InputError(f"{url.address} names no file. Write it as {url.dialect}:///shop.db")
    if not (file.parent.is_dir() if writes else file.is_file()):
        raise InputError(
            f"There is no {f'folder {file.parent}' if writes else f'database {file}'}: check its name. In the URL, "
            "three slashes start from the current folder, and four from the root."
        )


def _for_sqlalchemy(url: DatabaseUrl, writes: bool) -> Any:
    from sqlalchemy import make_url

    url = replace(url, driver="psycopg") if has_fast_drivers(url) else url
    made = make_url(f"{url.scheme}://{url.place}").update_query_string(url.parameters)
    if url.login:
        user, colon, password = url.login.partition(":")
        made = made.set(username=unquote(user), password=unquote(password) if colon else None)
    if file := url.file:
        made = made.set(database=str(file))
        if url.dialect == "sqlite":
            query = {"timeout": str(LOCK_SECONDS), **made.query, "uri": "true", "mode": "rwc" if writes else "ro"}
            made = made.set(database=file.as_uri(), query=query)
    return made.set(query={**_LIBPQ, **made.query}) if has_fast_drivers(url) else made


def explained(error: BaseException, url: DatabaseUrl) -> str:
    """The end of a sentence: the driver's own words in brackets, and what to do about them."""
    # SQLAlchemy and ADBC add the statement, drivers add lines of hints, and pg8000 gives the server's fields.
    cause = getattr(error, "orig", None) or error
    whole = cause.args[0].get("M", cause) if cause.args and isinstance(cause.args[0], dict) else cause
    said = (_WRAPPING.sub("", str(whole)).strip() or type(cause).__name__).splitlines()[0]
    remedies = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, said, re.IGNORECASE))
    return f"({' '.join(url.scrub(said).split()).rstrip('.')}). {next(remedies, '')}".rstrip()
