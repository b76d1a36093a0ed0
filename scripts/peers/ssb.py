"""The Star Schema's tables in DuckDB, for the peers of `olap` and `stream`."""

from typing import Any

from arrays import Task, library

import numpy as np  # isort: skip

# By a dimension's first letter, the facts' key into it.
KEYS = {"c": "lo_custkey", "s": "lo_suppkey", "p": "lo_partkey", "d": "lo_orderdate"}


def table_of(column: str) -> str:
    return column.split("_")[0]


def database(task: Task) -> tuple[Any, str]:
    """A connection and its name. Each table is called by its columns' prefix, and numbers its rows in `id`."""
    duckdb = library("duckdb", "duckdb")
    connection = duckdb.connect(config={"threads": task.threads})
    for table in {table_of(name) for name in task.inputs} & {"lo", *KEYS}:
        columns = {name: values for name, values in task.inputs.items() if table_of(name) == table}
        connection.register("given", columns | {"id": np.arange(max(map(len, columns.values())), dtype=np.int32)})
        connection.execute(f"CREATE TABLE {table} AS FROM given")
    return connection, f"DuckDB {duckdb.__version__}"
