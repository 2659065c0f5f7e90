"""A database's URL, taken apart without SQLAlchemy, which is optional and whose parser can misplace a password."""

import re
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote

from shelfcast.core.errors import InputError, is_harmless

IN_A_FILE = ("sqlite", "duckdb")
PACKAGES = {
    "bigquery": "sqlalchemy-bigquery",
    "clickhouse": "clickhouse-sqlalchemy",
    "cockroachdb": "sqlalchemy-cockroachdb",
    "databricks": "databricks-sqlalchemy",
    "db2": "ibm-db-sa",
    "duckdb": "duckdb-engine",
    "hana": "sqlalchemy-hana",
    "redshift": "sqlalchemy-redshift",
    "snowflake": "snowflake-sqlalchemy",
    "trino": "trino",
}
"""Of the dialects that do not come with SQLAlchemy."""

_KNOWN = {"postgresql", "postgres", "sqlite", "mysql", "mariadb", "mssql", "oracle", *PACKAGES}
_SCHEME = re.compile(r"([a-z]\w*)(?:\+(\w+))?://", re.IGNORECASE)
# People paste passwords as they are, so the login ends at the last @, unless that one is in a parameter.
_ON_A_SERVER = re.compile(
    r"(?:(?P<login>.*?)@)??"
    r"(?P<place>(?:\[[^]@]*]|[^:/?#@]*)(?::\d+)?(?:/[^?#@]*|(?!.*@)))"
    r"(?:\?(?P<parameters>[\w.-]+=.*?))?(?:#(?P<table>[^#@]*))?",
    re.DOTALL,
)
_IN_A_FILE = re.compile(r"(?P<place>/[^?#]*)(?:\?(?P<parameters>[^#]*))?(?:#(?P<table>.*))?", re.DOTALL)


@cache
def _installed_dialects() -> set[str]:
    return {entry.name.partition(".")[0] for entry in entry_points(group="sqlalchemy.dialects")}


def is_database(given: Any) -> bool:
    if not (isinstance(given, str) and (scheme := _SCHEME.match(given))):
        return False
    return scheme[1].lower() in _KNOWN or scheme[1].lower() in _installed_dialects()


def without_login(text: str) -> str:
    """Of a word that ends in a database's URL. Knowing where that ends, it can hide more than `redact`."""
    scheme = _SCHEME.search(text)
    if not scheme or not is_database(url := text[scheme.start() :]):
        return text
    try:
        return text[: scheme.start()] + str(DatabaseUrl.of(url))
    except InputError:
        return f"{text[: scheme.end()]}..."


def starting_at(folder: Path, url: str) -> str:
    """The URL, with a relative path to a database's file taken from this folder."""
    scheme, _, path = url.partition(":///")
    if scheme.partition("+")[0] not in IN_A_FILE or path.startswith(("~", "file:", ":")) or Path(path).is_absolute():
        return url
    return f"{scheme}:///{quote(folder.as_posix(), safe='/: ')}/{path}"


@dataclass(frozen=True, kw_only=True)
class DatabaseUrl:
    """As text it has no secrets."""

    dialect: str
    driver: str
    login: str = field(repr=False)
    place: str
    """The host, the port and the database; or a slash and the path of a file."""
    parameters: str = field(repr=False)
    table: str

    @classmethod
    def of(cls, url: str) -> Self:
        if is_database(url) and (scheme := _SCHEME.match(url)):
            dialect = scheme[1].lower()
            if found := (_IN_A_FILE if dialect in IN_A_FILE else _ON_A_SERVER).fullmatch(url, scheme.end()):
                parts = {"login": ""} | found.groupdict("")
                return cls(dialect="postgresql" if dialect == "postgres" else dialect, driver=scheme[2] or "", **parts)
        # What cannot be taken apart cannot be shown, since any part of it may be a password.
        raise InputError(
            "That is not the URL of a database. Write it as sqlite:///shop.db for a file, or as "
            "postgresql://HOST:5432/DATABASE, with any USER:PASSWORD@ before the host."
        )

    @property
    def scheme(self) -> str:
        return f"{self.dialect}+{self.driver}" if self.driver else self.dialect

    @property
    def file(self) -> Path | None:
        if self.dialect not in IN_A_FILE:
            return None
        return Path(unquote(self.place[1:]).removeprefix("file:")).expanduser().absolute()

    @property
    def address(self) -> str:
        """Without the table."""
        plain = self.parameters and all(map(is_harmless, self.parameters.split("&")))
        return f"{self.scheme}://{self.place}" + f"?{self.parameters}" * bool(plain)

    @property
    def name(self) -> str:
        """A short one, such as `shop.db#sales`."""
        return (self.place.rpartition("/")[2] or self.place or self.dialect) + f"#{self.table}" * bool(self.table)

    @property
    def has_secrets(self) -> bool:
        return bool(self.login or (self.parameters and "?" not in self.address))

    def __str__(self) -> str:
        return self.address + f"#{self.table}" * bool(self.table)

    def scrub(self, text: str) -> str:
        """A driver's message, without any of the secrets that it was given."""
        secrets = [self.login.partition(":")[2]]
        for place, parameter in enumerate(parameters := self.parameters.split("&")):
            if re.search("pass|pw|secret|token|key|cred|odbc", parameter.partition("=")[0], re.IGNORECASE):
                # With an & in it, a password runs on into what look like further parameters.
                rest = parse_qsl("&".join(parameters[place:]), keep_blank_values=True)
                secrets += [parameter.partition("=")[2], rest[0][1], *(word for pair in rest[1:] for word in pair)]
        for secret in sorted({*secrets, *map(unquote, secrets)} - {""}, key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return text
