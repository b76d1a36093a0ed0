"""Kornia's SIFT on a scale space, made to look for the same keypoints as Lowe's."""

from typing import Any

from arrays import Task, library

from peer_protocol import UnavailableError

# A frame's radius, in units of its keypoint's scale.
FRAME_SCALES = 6


class Kornia:
    """Kornia keeps a fixed number of extrema, with no test of contrast or of edges. Those tests are added here."""

    def __init__(self, task: Task, device: str) -> None:
        self.torch, kornia = library("torch", "torch"), library("kornia", "kornia==0.10.0")
        if not kornia.__version__.startswith("0.10."):
            raise UnavailableError(f"this peer does not fit Kornia {kornia.__version__}; pip install kornia==0.10.0")
        self.feature, self.parameters, self.name = kornia.feature, task.parameters, f"Kornia {kornia.__version__}"
        images = [self.torch.as_tensor(image, device=device) for image in task.inputs.values()]
        slots = len(task.outputs["keypoints"])
        self.sift = self.feature.SIFTFeatureScaleSpace(slots, False, False, device, descriptor_backend="pyramid")
        self.refine, self.sift.detector._refine = self.sift.detector._refine, self.refine_and_test
        # Empty slots would cost it time, so it gets just as many as it fills.
        self.sift.detector.num_features = max(1, *(len(points) for points, _ in self.features(images)))

    def refine_and_test(self, differences: Any, *places: Any) -> tuple[Any, ...]:
        *refined, is_kept = self.refine(differences, *places)
        cube = self.sift.detector._neighbourhood(differences, *refined[:4])
        plane, value, ratio = cube[:, 1], cube[:, 1, 1, 1], self.parameters["edge_ratio"]
        xx, yy = plane[:, 1, 0] + plane[:, 1, 2] - 2 * value, plane[:, 0, 1] + plane[:, 2, 1] - 2 * value
        xy = (plane[:, 0, 0] + plane[:, 2, 2] - plane[:, 0, 2] - plane[:, 2, 0]) / 4
        is_round = (xx + yy) ** 2 * ratio < (ratio + 1) ** 2 * (xx * yy - xy * xy)
        return (*refined, is_kept & is_round & (3 * value.abs() >= self.parameters["contrast"]))

    def features(self, images: list[Any]) -> list[tuple[Any, Any]]:
        """Each picture's keypoints and descriptors. Pictures of one size go through as a batch."""
        batches = [images] if len({image.shape for image in images}) == 1 else [[image] for image in images]
        found = []
        with self.torch.inference_mode():
            for batch in batches:
                frames, responses, descriptors = self.sift(self.torch.stack(batch)[:, None] / 255)
                scales = self.feature.get_laf_scale(frames)[..., 0] / FRAME_SCALES
                angles = self.feature.get_laf_orientation(frames) % 360
                points = self.torch.cat([self.feature.get_laf_center(frames), scales, angles], 2)
                rows = (512 * descriptors).round().clamp(max=255).byte()
                counts = (responses > 0).sum(1).tolist()
                found += [(points[at, :count], rows[at, :count]) for at, count in enumerate(counts)]
        return found
