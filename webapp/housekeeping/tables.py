"""The database's rows as JSON lines, which SQLite and PostgreSQL read alike."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

# What is true only of the server that is running now.
PASSING = ("jobs.worker", "jobs.usage", "datasets.upload")
ROWS_AT_ONCE = 2000
# So that a deleted model's id, which scripts may still call, is never given to another.
LAST_IDS = "last_ids.json"


@contextmanager
def snapshot() -> Iterator[None]:
    """Every read sees one moment, and no writer waits, as they would for SQLite's `atomic`."""
    isolation = "ISOLATION LEVEL REPEATABLE READ" if connection.vendor == "postgresql" else ""
    with connection.cursor() as cursor:
        cursor.execute(f"BEGIN {isolation}")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def dump(folder: Path) -> None:
    for model in _kept_models():
        columns = [field.attname for field in model._meta.concrete_fields]
        rows = model._base_manager.order_by("pk").values(*columns)
        with (folder / f"{model._meta.label_lower}.jsonl").open("w", encoding="ascii") as file:
            for row in rows.iterator(ROWS_AT_ONCE):
                file.write(json.dumps(row, default=str) + "\n")
    tables = [model._meta.db_table for model in _kept_models() if model._meta.auto_field]
    (folder / LAST_IDS).write_text(json.dumps({table: _last_id(table) for table in tables}))


def load(folder: Path, version: dict[str, str]) -> None:
    """Into an empty database, which is first given the schema that the rows were written in."""
    for app, name in version.items():
        call_command("migrate", app, name, verbosity=0, skip_checks=True)
    then = MigrationExecutor(connection).loader.project_state(list(version.items())).apps
    files = {then.get_model(file.stem): file for file in folder.glob("*.jsonl")}
    with transaction.atomic(), connection.cursor() as cursor:
        for model, file in files.items():
            _insert(cursor, model, file)
        for table, last in json.loads((folder / LAST_IDS).read_bytes()).items():
            if last and connection.vendor == "postgresql":
                cursor.execute("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, last])
            elif last:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, last])


def _last_id(table: str) -> int | None:
    statement = {
        "postgresql": "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))",
        "sqlite": "SELECT max(seq) FROM sqlite_sequence WHERE name = %s",
    }[connection.vendor]
    with connection.cursor() as cursor:
        cursor.execute(statement, [table])
        return cursor.fetchone()[0]


def _kept_models() -> Iterator[type[Model]]:
    for model in apps.get_models():
        label, is_ours = model._meta.label_lower, model.__module__.startswith("webapp.")
        if label in ("auth.user", "knox.authtoken") or (is_ours and label not in PASSING):
            yield model


def _insert(cursor: Any, model: type[Model], file: Path) -> None:
    """In SQL, since the ORM would set each `created` to now."""
    fields, quote = model._meta.concrete_fields, connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    statement = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({marks})"
    with file.open(encoding="ascii") as lines:
        while rows := [json.loads(line) for line in islice(lines, ROWS_AT_ONCE)]:
            values = [
                [f.get_db_prep_save(f.to_python(row[f.attname]), cursor.db) for f in fields]
                for row in rows
            ]
            cursor.executemany(statement, values)
