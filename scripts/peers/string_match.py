"""Peers for `string_match`: StringZilla on one CPU core, and shifted comparisons in CuPy on the GPU."""

from typing import Any

from arrays import Arrays, Engine, OnCpu, Task, library, serve
from cards import InCupy, Tensors, cupy

import numpy as np  # isort: skip

# Each thread leaves at its first difference. The order of the matches is restored by a sort, which for rare
# patterns is far quicker than `flatnonzero` over a flag for every byte.
COMPARE = """
int k = 0;
while (k < length && text[i + k] == pattern[k]) k++;
if (k == length) {
    const unsigned long long place = atomicAdd(&count[0], 1ull);
    if (place < offsets.size()) offsets[place] = i;
}
"""


def on_cpu(task: Task) -> Engine:
    stringzilla = library("stringzilla", "stringzilla")
    find, pattern = stringzilla.Str(task.inputs["text"].data).find, task.inputs["pattern"].tobytes()

    def search() -> Arrays:
        offsets, at = [], -1
        while (at := find(pattern, at + 1)) >= 0:
            offsets.append(at)
        return {"offsets": np.array(offsets, np.int64)}

    return OnCpu(task, f"StringZilla {stringzilla.__version__}, one thread", search)


def on_cuda(task: Task) -> Engine:
    cp = cupy()
    inputs, outputs = "raw uint8 text, raw uint8 pattern, int32 length", "raw uint64 count, raw int64 offsets"
    compare = cp.ElementwiseKernel(inputs, outputs, COMPARE, "compare")

    def search(text: Any, pattern: Any) -> Tensors:
        count, offsets = cp.zeros(1, cp.uint64), cp.empty(task.outputs["offsets"].shape, cp.int64)
        if len(text) >= len(pattern):
            compare(text, pattern, len(pattern), count, offsets, size=len(text) - len(pattern) + 1)
        return {"offsets": cp.sort(offsets[: int(count[0])])}

    return InCupy(task, "fused comparison and a sort", search)


if __name__ == "__main__":
    serve("string_match", cpu=on_cpu, cuda=on_cuda)
