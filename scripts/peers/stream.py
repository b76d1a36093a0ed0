"""Peers for `stream`: a query for each batch in DuckDB, and a kernel for each in CuPy. Both preload the facts."""

from typing import Any

from arrays import Engine, OnCpu, Task, serve
from cards import InCupy, Tensors, constants, cupy
from ssb import database

SUM = """
if (quantity >= 25) continue;
const long long cell = (first + i) / WINDOW * REGIONS + regions[key];
atomicAdd(&counts[cell], 1ull), atomicAdd(&revenues[cell], (unsigned long long)(long long)revenue);
"""


def on_cpu(task: Task) -> Engine:
    (connection, name), batch, window = database(task), task.parameters["batch"], task.parameters["window"]
    query = (
        f"SELECT lo.id // {window}, c_region, count(*), sum(lo_revenue)::BIGINT FROM lo, c "
        "WHERE lo_custkey = c.id AND lo_quantity < 25 AND lo.id >= ? AND lo.id < ? GROUP BY ALL"
    )

    def run() -> None:
        counts, revenues = task.outputs.values()
        counts[:] = revenues[:] = 0
        for first in range(0, len(task.inputs["lo_custkey"]), batch):
            windows, regions, count, revenue = connection.execute(query, [first, first + batch]).fetchnumpy().values()
            counts[windows, regions] += count
            revenues[windows, regions] += revenue

    return OnCpu(task, name, run)


def on_cuda(task: Task) -> Engine:
    cp, batch, shape = cupy(), task.parameters["batch"], task.outputs["count"].shape
    given = "int32 quantity, int32 key, int32 revenue, raw int32 regions, int64 first"
    preamble = constants(WINDOW=min(task.parameters["window"], len(task.inputs["lo_custkey"])), REGIONS=shape[1])
    kernel = cp.ElementwiseKernel(
        given, "raw uint64 counts, raw uint64 revenues", SUM, "sum_windows", preamble=preamble
    )

    def run(c_region: Any, **facts: Any) -> Tensors:
        counts, revenues = cp.zeros(shape, cp.uint64), cp.zeros(shape, cp.uint64)
        for first in range(0, len(facts["lo_custkey"]), batch):
            kernel(*(column[first : first + batch] for column in facts.values()), c_region, first, counts, revenues)
        return {"count": counts.view(cp.int64), "revenue": revenues.view(cp.int64)}

    return InCupy(task, "a kernel to a batch", run)


if __name__ == "__main__":
    serve("stream", cpu=on_cpu, cuda=on_cuda)
