"""One OpenCL kernel on the first GPU, through the system's loader. It needs no Python binding."""

import ctypes
import ctypes.util
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

from arrays import Arrays, Task
from cards import FLUSHED_CACHES, OnCard

from peer_protocol import UnavailableError

import numpy as np  # isort: skip

# From CL/cl.h.
DEVICE_TYPE_GPU, DEVICE_CACHE_SIZE, DEVICE_VERSION, DEVICE_NAME = 1 << 2, 0x101E, 0x102F, 0x102B
QUEUE_PROFILING, MEM_READ_WRITE, MEM_ALLOC_HOST, MAP_READ_WRITE = 1 << 1, 1 << 0, 1 << 4, 3
COMMAND_START, COMMAND_END = 0x1282, 0x1283
# NVIDIA reports its L1 caches as the device's cache, so no less than this is taken for the L2.
LEAST_CACHE_BYTES = 50 << 20


class Kernel(OnCard):
    """The kernel takes the inputs, the outputs and then `integers`."""

    def __init__(
        self, task: Task, source: str, name: str, integers: list[int], grid: list[int], group: list[int]
    ) -> None:
        # Containers often have NVIDIA's driver without the file that names it to the loader.
        if not any(Path("/etc/OpenCL/vendors").glob("*.icd")):
            os.environ.setdefault("OCL_ICD_FILENAMES", "libnvidia-opencl.so.1")
        try:
            self.cl = ctypes.CDLL(ctypes.util.find_library("OpenCL") or "libOpenCL.so.1")
        except OSError as missing:
            raise UnavailableError(f"OpenCL cannot be loaded ({missing}); install its loader and a driver") from missing
        self.device = self.first_gpu()
        self.path = f"{self.about(DEVICE_VERSION).value.decode()}, {self.about(DEVICE_NAME).value.decode()}"
        self.context = self.create("Context", None, 1, byref(self.device), None, None)
        self.queue = self.create("CommandQueue", self.context, self.device, c_uint64(QUEUE_PROFILING))
        program = self.create("ProgramWithSource", self.context, 1, byref(c_char_p(source.encode())), None)
        self.call("BuildProgram", program, 1, byref(self.device), None, None, None)
        self.kernel = self.create("Kernel", program, name.encode())
        whole = [-(-extent // side) * side for extent, side in zip(grid, group, strict=True)]
        self.grid, self.group = ((c_size_t * len(sides))(*sides) for sides in (whole, group))

        self.task, arrays = task, task.inputs | task.outputs
        self.buffers = {name: self.buffer(array.nbytes) for name, array in arrays.items()}
        self.pinned = {
            name: self.pin(array.nbytes).view(array.dtype).reshape(array.shape) for name, array in arrays.items()
        }
        for name, array in task.inputs.items():
            self.pinned[name][...] = array
        for index, argument in enumerate([*self.buffers.values(), *map(c_int, integers)]):
            self.call("SetKernelArg", self.kernel, index, c_size_t(ctypes.sizeof(argument)), byref(argument))
        cache = c_uint64.from_buffer(self.about(DEVICE_CACHE_SIZE)).value
        self.flushed_bytes = FLUSHED_CACHES * max(cache, LEAST_CACHE_BYTES)
        self.flushed = self.buffer(self.flushed_bytes)

    def first_gpu(self) -> c_void_p:
        platforms, count, device = (c_void_p * 16)(), c_int(), c_void_p()
        self.cl.clGetPlatformIDs(len(platforms), platforms, byref(count))
        for platform in platforms[: count.value]:
            if self.cl.clGetDeviceIDs(c_void_p(platform), c_uint64(DEVICE_TYPE_GPU), 1, byref(device), None) == 0:
                return device
        raise UnavailableError("OpenCL finds no GPU; install the card's OpenCL driver")

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.cl, f"cl{name}")(*arguments):
            raise RuntimeError(f"cl{name} failed with status {status}")

    def create(self, name: str, *arguments: object, verb: str = "Create") -> c_void_p:
        function, status = getattr(self.cl, f"cl{verb}{name}"), c_int()
        function.restype = c_void_p
        handle = function(*arguments, byref(status))
        if status.value:
            raise RuntimeError(f"cl{verb}{name} failed with status {status.value}")
        return c_void_p(handle)

    def about(self, key: int) -> "ctypes.Array[ctypes.c_char]":
        answer = ctypes.create_string_buffer(1024)
        self.call("GetDeviceInfo", self.device, key, c_size_t(len(answer)), answer, None)
        return answer

    def buffer(self, size: int, flags: int = MEM_READ_WRITE) -> c_void_p:
        return self.create("Buffer", self.context, c_uint64(flags), c_size_t(size), None)

    def pin(self, size: int) -> "np.typing.NDArray[np.uint8]":
        buffer, span = self.buffer(size, MEM_READ_WRITE | MEM_ALLOC_HOST), (c_size_t(0), c_size_t(size))
        mapped = self.create(
            "MapBuffer", self.queue, buffer, 1, c_uint64(MAP_READ_WRITE), *span, 0, None, None, verb="Enqueue"
        )
        return np.ctypeslib.as_array(ctypes.cast(mapped, ctypes.POINTER(ctypes.c_uint8)), (size,))

    def fill(self, buffer: c_void_p, size: int, pattern: bytes) -> None:
        span = (c_size_t(0), c_size_t(size))
        self.call("EnqueueFillBuffer", self.queue, buffer, pattern, c_size_t(len(pattern)), *span, 0, None, None)

    def copy(self, direction: str, names: Arrays) -> None:
        for name in names:
            span, host = (c_size_t(0), c_size_t(self.pinned[name].nbytes)), c_void_p(self.pinned[name].ctypes.data)
            self.call(f"Enqueue{direction}Buffer", self.queue, self.buffers[name], 1, *span, host, 0, None, None)
        self.call("Finish", self.queue)

    def poison(self, byte: int) -> None:
        for name, array in self.task.outputs.items():
            self.fill(self.buffers[name], array.nbytes, bytes([byte]))
        self.call("Finish", self.queue)

    def upload(self) -> None:
        self.copy("Write", self.task.inputs)

    def compute(self) -> float:
        self.fill(self.flushed, self.flushed_bytes, bytes(4))
        event, times = c_void_p(), (c_uint64(), c_uint64())
        extents = (len(self.grid), None, self.grid, self.group)
        self.call("EnqueueNDRangeKernel", self.queue, self.kernel, *extents, 0, None, byref(event))
        self.call("Finish", self.queue)
        for key, time in zip((COMMAND_START, COMMAND_END), times, strict=True):
            self.call("GetEventProfilingInfo", event, key, c_size_t(ctypes.sizeof(time)), byref(time), None)
        self.call("ReleaseEvent", event)
        return (times[1].value - times[0].value) / 1e9

    def download(self) -> None:
        self.copy("Read", self.task.outputs)

    def results(self) -> Arrays:
        return {name: self.pinned[name] for name in self.task.outputs}
