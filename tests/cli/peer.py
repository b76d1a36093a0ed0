"""A peer for the tests, in plain Python: softmax regression. Its argument names a fault to plant."""

import json
import math
import sys
from array import array
from pathlib import Path

fault = sys.argv[1]
job = json.loads(input())
classes, size = job["outputs"], math.prod(job["input"])
assert [layer["type"] for layer in job["layers"]] == ["flatten", "dense"]
biases = job["tensors"][1]["offset"]


def read(name, kind):
    return array(kind, Path(job["files"][name]).read_bytes())


def write(name, values):
    Path(job["files"][name]).write_bytes(array("f", values).tobytes())


def answer(**fields):
    print("chatter that is no answer")
    print(json.dumps({"seconds": 2e-9, "compute_seconds": 1e-9, **fields}), flush=True)


def forward(sample):
    return [weights[biases + c] + sum(weights[c * size + i] * x for i, x in images[sample]) for c in range(classes)]


def step(batch, rate):
    loss = 0.0
    for sample, outputs in [(sample, forward(sample)) for sample in batch]:
        total = math.log(sum(map(math.exp, outputs)))
        loss += total - outputs[labels[sample]]
        for c in range(classes):
            change = rate * (math.exp(outputs[c] - total) - (c == labels[sample])) / len(batch)
            weights[biases + c] -= 0 if fault == "no-bias" else change
            for i, x in images[sample]:
                weights[c * size + i] -= change * x
    return loss


pixels, labels = read("images", "B"), read("labels", "I")
images = [[(i, p / 255) for i, p in enumerate(pixels[at : at + size]) if p] for at in range(0, len(pixels), size)]
answer(path="plain Python")
for request in map(json.loads, sys.stdin):
    if request["op"] in ("start", "load"):
        weights = list(read("parameters", "f"))
        answer()
    elif request["op"] == "train":
        order, batch = read("order", "I"), job["batch"]
        answer(loss=sum(step(order[n * batch : (n + 1) * batch], rate) for n, rate in enumerate(read("rates", "f"))))
    elif request["op"] == "parameters":
        write("parameters", weights)
        answer()
    else:
        first = request["first"] + (fault == "no-bias")
        write("outputs", [value for n in range(request["count"]) for value in forward((first + n) % len(images))])
        answer()
