"""Opens a database of any earlier version, and refuses one from a later version untouched."""

from pathlib import Path

from sqlalchemy import Connection

from openmontage.core.errors import Refused
from openmontage.store.tables import SCHEMA_REVISION


def bring_up_to_date(connection: Connection, path: Path) -> None:
    if _revision(connection, path) == SCHEMA_REVISION:
        return
    # Imported here: Alembic is slow to load, and nearly every open finds the schema current.
    from alembic import command
    from alembic.config import Config
    from filelock import FileLock

    # SQLite's own lock is not enough: a switch to WAL fails at once, without waiting, beside another writer.
    with FileLock(path.with_name(f".{path.name}.lock")):
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver opens no transaction for DDL by itself
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        command.upgrade(config, SCHEMA_REVISION)
        connection.commit()


def _revision(connection: Connection, path: Path) -> str | None:
    if not connection.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").first():
        return None
    revision: str | None = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if revision and not (revision.isdecimal() and int(revision) <= int(SCHEMA_REVISION)):
        raise Refused(
            f"The database {path} was written by a newer openmontage (format {revision}; this one reads up to "
            f"{SCHEMA_REVISION}). It was left untouched. Upgrade openmontage to open it.",
            code="newer_database",
        )
    return revision
