"""Peers for `jpeg`: libjpeg-turbo through OpenCV on one CPU core, and nvJPEG through torchvision on the GPU."""

from time import perf_counter

from arrays import Arrays, Engine, OnCpu, Task, library, serve
from cards import FLUSHED_CACHES, OnCard

from peer_protocol import UnavailableError


def on_cpu(task: Task) -> Engine:
    cv2, pixels = library("cv2", "opencv-python-headless"), task.inputs["pixels"]
    is_halved = task.parameters["subsampling"] == "4:2:0" and pixels.shape[2] == 3
    sampling = cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420 if is_halved else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
    options = [cv2.IMWRITE_JPEG_QUALITY, task.parameters["quality"], cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    options += [cv2.IMWRITE_JPEG_RST_INTERVAL, -(-pixels.shape[1] // (16 if is_halved else 8))]
    # OpenCV's order of the colours, off the clock.
    picture = pixels[..., ::-1].copy()
    name = f"libjpeg-turbo in OpenCV {cv2.__version__}, one thread"
    return OnCpu(task, name, lambda: {"file": cv2.imencode(".jpg", picture, options)[1].ravel()})


class NvJpeg(OnCard):
    """It has a stream of its own and waits for it, so the host's clock times it."""

    def __init__(self, task: Task) -> None:
        self.torch, self.vision = library("torch", "torch"), library("torchvision", "torchvision")
        if not self.torch.cuda.is_available():
            raise UnavailableError("PyTorch finds no GPU; install a CUDA build of it, on a machine with a GPU")
        if task.parameters["subsampling"] != "4:4:4" or task.inputs["pixels"].shape[2] != 3:
            raise UnavailableError('torchvision encodes only colour at 4:4:4; set `subsampling = "4:4:4"`')
        self.path, self.quality = f"nvJPEG in torchvision {self.vision.__version__}", task.parameters["quality"]
        # It takes planes, which are made off the clock.
        self.source = self.torch.from_numpy(task.inputs["pixels"]).permute(2, 0, 1).contiguous().pin_memory()
        self.target = self.torch.from_numpy(task.outputs["file"]).pin_memory()
        self.planes = self.source.cuda()
        cache = self.torch.cuda.get_device_properties().L2_cache_size
        self.flushed = self.torch.empty(FLUSHED_CACHES * cache, dtype=self.torch.uint8, device="cuda")

    def poison(self, byte: int) -> None:
        self.target.fill_(byte)

    def upload(self) -> None:
        self.planes.copy_(self.source)

    def compute(self) -> float:
        self.flushed.zero_()
        self.torch.cuda.synchronize()
        begun = perf_counter()
        self.file = self.vision.io.encode_jpeg(self.planes, self.quality)
        self.torch.cuda.synchronize()
        return perf_counter() - begun

    def download(self) -> None:
        self.target[: len(self.file)].copy_(self.file)

    def results(self) -> Arrays:
        return {"file": self.target[: len(self.file)].numpy()}


if __name__ == "__main__":
    serve("jpeg", cpu=on_cpu, cuda=NvJpeg)
