"""Fills a database with copies of one instance, in bulk SQL. It works on the schema of any release."""

import sqlalchemy as sa

from tests.support.sql import engine_for

_DAY = 86_400_000_000


def copy_instance(url, id, count, tables, scope="default", **expressions):
    """Copy the instance and its rows in `tables`, spread over the past day.

    `expressions` are SQL for further columns, in which `n` is the number of the copy.
    """
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})"
    suffix = f"'-' || CAST({10**7} + n AS TEXT)"
    age = f"CAST({count} - n AS BIGINT) * {_DAY // count}"
    changes = {name: f"{name} || {suffix}" for name in ("key", "id", "instance")}
    changes |= {name: f"{name} - {age}" for name in ("created_at", "finished_at")} | expressions
    with engine_for(url) as engine, engine.connect() as connection:
        for table, key in {"quiesce_instances": "key", **dict.fromkeys(tables, "instance")}.items():
            names = [column["name"] for column in sa.inspect(connection).get_columns(table)]
            values = ", ".join(changes.get(name, name) for name in names)
            source = f"SELECT {values} FROM numbers CROSS JOIN {table} WHERE {key} = :key"
            statement = f"INSERT INTO {table} ({', '.join(names)}) {numbers} {source}"
            connection.execute(sa.text(statement), {"key": f"{scope}/{id}"})
            connection.commit()
        # Autovacuum and checkpoints would have kept up with tables that grew at their natural pace.
        is_sqlite = engine.name == "sqlite"
        for chore in ["PRAGMA wal_checkpoint(TRUNCATE)"] if is_sqlite else ["VACUUM ANALYZE", "CHECKPOINT"]:
            connection.execution_options(isolation_level="AUTOCOMMIT").execute(sa.text(chore))
            connection.commit()
