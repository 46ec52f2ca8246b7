"""Where a study is kept, and locks that are released when their holder dies."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy
from filelock import FileLock, Timeout
from optuna.storages import RDBStorage
from sqlalchemy.engine import URL, make_url

from lightning_text.errors import UserError, import_extra
from lightning_text.store.files import digest

_FORMS = "postgresql://user@host:5432/database or sqlite:///path/to/study.db"


def storage_url(text: str) -> URL:
    try:
        url = make_url(re.sub("^postgres(ql)?://", "postgresql+psycopg://", text))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise UserError(f"--storage must be a URL such as {_FORMS}.") from None  # Not quoted: it may hold a password.
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return sqlite_url(Path(str(url.database)))
    if url.get_backend_name() != "postgresql":
        raise UserError(f"--storage must be {_FORMS}.")
    if "@" in f"{url.host}{url.database}":  # The rest of the password would be shown as the host.
        raise UserError("--storage: write an @ in the password as %40, or give the password in PGPASSWORD.")
    import_extra(url.get_driver_name(), "postgres")
    return url


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path.expanduser().absolute()))


def public(url: URL) -> str:
    """The URL with no secret in it."""
    return URL.create(url.drivername, url.username, None, url.host, url.port, url.database).render_as_string()


def open_storage(url: URL, create: bool = False) -> RDBStorage:
    return RDBStorage(
        url.render_as_string(hide_password=False).replace("{", "{{").replace("}", "}}"),  # Optuna formats it.
        _engine_options(url),
        skip_compatibility_check=not create,
        skip_table_creation=not create,
    )


def _engine_options(url: URL) -> dict[str, Any]:
    waits = {"timeout": 120} if url.get_backend_name() == "sqlite" else {"connect_timeout": 20}
    return {"connect_args": waits, "pool_pre_ping": True}


@contextmanager
def storage_errors(url: URL) -> Iterator[None]:
    from optuna.exceptions import StorageInternalError

    try:
        yield
    except (sqlalchemy.exc.SQLAlchemyError, StorageInternalError) as error:
        cause = error.__cause__ if isinstance(error, StorageInternalError) else error
        reason = " ".join(str(getattr(cause, "orig", cause)).split())
        raise UserError(
            f"The study's storage, {public(url)}, failed: {reason} "
            "Once that is put right, the same command continues the sweep."
        ) from None


class Locks:
    """Whoever runs a trial holds its lock, so a running trial with a free lock has lost its owner.

    Unlike a heartbeat this needs no clocks to agree, and a restart need not wait for a timeout.
    """

    def acquire(self, name: str, wait: bool = False) -> bool:
        raise NotImplementedError

    def release(self, name: str) -> None:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    @contextmanager
    def holding(self, name: str) -> Iterator[None]:
        self.acquire(name, wait=True)
        try:
            yield
        finally:
            self.release(name)


class _FileLocks(Locks):
    def __init__(self, database: Path) -> None:
        self.folder = database.with_name(f".{database.name}.locks")
        self.held: dict[str, Any] = {}
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"Cannot write {database}: {error.strerror}. Choose another place.") from error

    def acquire(self, name: str, wait: bool = False) -> bool:
        lock = FileLock(self.folder / digest(name))
        try:
            lock.acquire(blocking=wait)
        except Timeout:
            return False
        self.held[name] = lock
        return True

    def release(self, name: str) -> None:
        self.held.pop(name).release()

    def close(self) -> None:
        for name in list(self.held):
            self.release(name)


class _AdvisoryLocks(Locks):
    def __init__(self, url: URL) -> None:
        self.engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT", **_engine_options(url))
        self.connection = self.engine.connect()
        # The server then notices within a minute that a machine has vanished.
        for setting in ("idle = 30", "interval = 10", "count = 3"):
            self.connection.execute(sqlalchemy.text(f"SET tcp_keepalives_{setting}"))

    def _call(self, function: str, name: str) -> Any:
        key = sqlalchemy.literal(int(digest(name), 16) >> 1, sqlalchemy.BigInteger)
        return self.connection.scalar(sqlalchemy.select(getattr(sqlalchemy.func, function)(key)))

    def acquire(self, name: str, wait: bool = False) -> bool:
        return bool(self._call("pg_advisory_lock" if wait else "pg_try_advisory_lock", name)) or wait

    def release(self, name: str) -> None:
        self._call("pg_advisory_unlock", name)

    def close(self) -> None:
        self.connection.close()
        self.engine.dispose()


def open_locks(url: URL) -> Locks:
    return _FileLocks(Path(str(url.database))) if url.get_backend_name() == "sqlite" else _AdvisoryLocks(url)
