"""Peers for `olap`: DuckDB on the CPU, and the same scan as one CuPy kernel on the GPU."""

from math import prod
from typing import Any

from arrays import Arrays, Engine, OnCpu, Task, serve
from cards import InCupy, Tensors, cupy
from ssb import KEYS, database, table_of

# By a query's flight: a column, and how a second one joins it.
MEASURES = {"1": ("lo_extendedprice", " * lo_discount"), "4": ("lo_revenue", " - lo_supplycost")}


def parts(task: Task) -> tuple[list[tuple[str, list[int]]], list[str], str, tuple[str, str]]:
    """Each filter's column and its two ranges; the groups; the sum's name; and what is summed."""
    names, (*groups, total) = list(task.inputs), task.outputs
    filters = [(names[column], ends) for column, *ends in task.inputs["filters"].tolist()]
    return filters, groups, total, MEASURES.get(task.parameters["query"][0], ("lo_revenue", ""))


def on_cpu(task: Task) -> Engine:
    (connection, name), (filters, groups, total, (first, rest)) = database(task), parts(task)
    tables = [table for table, key in KEYS.items() if key in task.inputs]
    tests = [f"{KEYS[table]} = {table}.id" for table in tables]
    for column, (a, b, c, d) in filters:
        tests.append(f"({' OR '.join({f'{column} BETWEEN {a} AND {b}', f'{column} BETWEEN {c} AND {d}'})})")
    query = (
        f"SELECT {', '.join([*groups, f'sum({first}::BIGINT{rest})::BIGINT AS {total}'])} FROM lo, {', '.join(tables)} "
        f"WHERE {' AND '.join(tests)} GROUP BY ALL HAVING count(*) > 0 ORDER BY ALL"
    )

    def run() -> Arrays:
        return dict(connection.execute(query).fetchnumpy())

    return OnCpu(task, name, run)


def on_cuda(task: Task) -> Engine:
    """Each dimension becomes its rows' shares of a cell's index, with -1 for a rejected row."""
    cp, (filters, groups, total, (first, rest)) = cupy(), parts(task)
    least = [int(task.inputs[name].min()) for name in groups]
    sides = [int(task.inputs[name].max()) - start + 1 for name, start in zip(groups, least, strict=True)]
    named = [column for column, _ in filters] + groups
    facts, lines, makers = [name for name in task.inputs if table_of(name) == "lo"], [], {}
    for table in dict.fromkeys(map(table_of, named)):
        own = [(column, ends) for column, ends in filters if table_of(column) == table]
        tests = [f"({a}LL <= {x} && {x} <= {b} || {c}LL <= {x} && {x} <= {d})" for x, (a, b, c, d) in own]
        if table == "lo":
            lines += [f"if (!{test}) continue;" for test in tests]
            continue
        shares = (
            f"({x} - {least[at]}) * {prod(sides[at + 1 :])}" for at, x in enumerate(groups) if table_of(x) == table
        )
        columns = [name for name in task.inputs if table_of(name) == table]
        code = f"code = {' && '.join(tests) or 'true'} ? {next(shares, '0')} : -1"
        makers[table] = cp.ElementwiseKernel(", ".join(f"int32 {x}" for x in columns), "int32 code", code), columns
        lines.append(f"if ((code = {table}_codes[{KEYS[table]}]) < 0) continue; cell += code;")
    body = (
        f"{' '.join(lines)} atomicAdd(&sums[cell], (unsigned long long)((long long){first}{rest})); seen[cell] = true;"
    )
    for name in facts:
        body = body.replace(name, f"{name}[i]")
    given = ", ".join(f"raw int32 {name}" for name in facts + [f"{table}_codes" for table in makers])
    scan = cp.ElementwiseKernel(given, "raw uint64 sums, raw bool seen", f"int code, cell = 0; {body}", "scan")

    def run(**inputs: Any) -> Tensors:
        codes = [kernel(*(inputs[name] for name in columns)) for kernel, columns in makers.values()]
        sums, seen = cp.zeros(prod(sides), cp.uint64), cp.zeros(prod(sides), bool)
        scan(*(inputs[name] for name in facts), *codes, sums, seen, size=len(inputs[first]))
        cells = cp.flatnonzero(seen).astype(cp.int32)
        keys = {x: cells // prod(sides[at + 1 :]) % sides[at] + least[at] for at, x in enumerate(groups)}
        return keys | {total: sums[cells].view(cp.int64)}

    return InCupy(task, "one scan, atomic sums", run)


if __name__ == "__main__":
    serve("olap", cpu=on_cpu, cuda=on_cuda)
