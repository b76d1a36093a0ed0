"""SIFT as filters and array operations, for any library that follows NumPy and SciPy. Angles are in turns."""

from typing import Any

BORDER, SIGMA = 5, 1.6


def pyramid(xp: Any, ndimage: Any, image: Any) -> tuple[Any, Any, Any]:
    """The six layers, each with all its octaves end to end; each octave's start, height and width; and the extrema."""
    layer = xp.pad(image.astype(xp.float32), (0, 1), "edge").repeat(2, 0).repeat(2, 1)
    layer = layer[:-2] + layer[1:-1]
    layer = (layer[:, :-2] + layer[:, 1:-1]) / 4
    variances = [1.0] + [SIGMA**2 * 4 ** (at / 3) for at in range(6)]
    octaves: list[Any] = []
    shapes, extrema, start = [], [], 0
    while min(layer.shape) > 2 * BORDER:
        layers = xp.empty((6, *layer.shape), xp.float32)
        layers[0] = layer
        for at in range(bool(octaves), 6):
            sigma = (variances[at + 1] - variances[at]) ** 0.5
            layer = ndimage.gaussian_filter(layer, sigma, mode="mirror", output=layers[at])
        differences = layers[1:] - layers[:-1]
        bound = xp.where(
            differences > 0, ndimage.maximum_filter(differences, 3), ndimage.minimum_filter(differences, 3)
        )
        is_extremum = (differences == bound) & (abs(differences) > 0.25)
        places = xp.argwhere(is_extremum[1:4, BORDER:-BORDER, BORDER:-BORDER]) + xp.array([1, BORDER, BORDER])
        extrema.append(xp.pad(places, ((0, 0), (1, 0)), constant_values=len(octaves)))
        octaves.append(layers.reshape(6, -1))
        shapes.append((start, *layer.shape))
        start, layer = start + layer.size, layers[3, : layer.shape[0] // 2 * 2 : 2, : layer.shape[1] // 2 * 2 : 2]
    return xp.concatenate(octaves, axis=1), xp.array(shapes), xp.concatenate(extrema)


def refine(xp: Any, layers: Any, shapes: Any, places: Any, parameters: dict[str, float]) -> tuple[Any, Any]:
    """Each kept extremum's octave, layer, y and x, and its offset in the last three."""
    steps = xp.indices((4, 3, 3))[:, None] - 1
    for move in range(5):
        (start, height, width), (_, layer, y, x) = shapes[places[:, 0]].T, places.T
        centre, pitch, layer = (each[:, None, None, None] for each in (start + y * width + x, width, layer))
        cube = xp.diff(layers[layer + steps[0], centre + steps[1] * pitch + steps[2]], axis=1)
        value, slope, curve = cube[:, 1, 1, 1], xp.empty((len(cube), 3)), xp.empty((len(cube), 3, 3))
        for axis in range(3):
            line, plane = xp.moveaxis(cube, axis + 1, 1)[:, :, 1, 1], cube.take(1, axis=axis + 1)
            slope[:, axis], curve[:, axis, axis] = (line[:, 2] - line[:, 0]) / 2, line[:, 2] + line[:, 0] - 2 * value
            a, b = (other for other in range(3) if other != axis)
            curve[:, a, b] = curve[:, b, a] = (plane[:, 2, 2] - plane[:, 2, 0] - plane[:, 0, 2] + plane[:, 0, 0]) / 4
        offset = -xp.linalg.solve(curve + 1e-12 * xp.eye(3), slope[..., None])[..., 0]
        stays = (abs(offset) < 0.5).all(axis=1)
        if move < 4:
            places[:, 1:] += offset.clip(-1e6, 1e6).round().astype(places.dtype)
            _, layer, y, x = places.T
            is_inside = (xp.minimum(y, x) >= BORDER) & (y < height - BORDER) & (x < width - BORDER)
            places = places[is_inside & (abs(layer - 2) < 2)]
    ratio, trace = parameters["edge_ratio"], curve[:, 1, 1] + curve[:, 2, 2]
    is_round = trace**2 * ratio < (ratio + 1) ** 2 * (curve[:, 1, 1] * curve[:, 2, 2] - curve[:, 1, 2] ** 2)
    is_kept = stays & is_round & (abs(value + (slope * offset).sum(axis=1) / 2) >= 85 * parameters["contrast"])
    _, first = xp.unique((places[is_kept] << xp.array([56, 48, 24, 0])).sum(axis=1), return_index=True)
    return places[is_kept][first], offset[is_kept][first].astype(xp.float32)


def gradients(xp: Any, layers: Any, shapes: Any, places: Any, wanted: Any) -> tuple[Any, ...]:
    """`wanted` marks a square of pixels around each keypoint. Gives their keypoint, offsets, length and angle."""
    owner, down, across = xp.nonzero(wanted)
    down, across = down - wanted.shape[1] // 2, across - wanted.shape[1] // 2
    octave, layer, y, x = places[owner].T
    (start, height, width), y, x = shapes[octave].T, y + down, x + across
    is_inside = (xp.minimum(y, x) > 0) & (y < height - 1) & (x < width - 1)
    at = start + xp.where(is_inside, y * width + x, width + 1)
    dx, dy = layers[layer, at + 1] - layers[layer, at - 1], layers[layer, at - width] - layers[layer, at + width]
    return owner, down, across, xp.hypot(dx, dy) * is_inside, xp.arctan2(dy, dx) / (2 * xp.pi)


def features(xp: Any, ndimage: Any, parameters: dict[str, float], image: Any) -> tuple[Any, Any]:
    """The keypoints and their descriptors."""
    layers, shapes, places = pyramid(xp, ndimage, image)
    places, offset = refine(xp, layers, shapes, places, parameters)
    sigma = SIGMA * 2 ** ((places[:, 1].astype(xp.float32) + offset[:, 0]) / 3)

    wanted = abs(xp.indices((33, 33)) - 16).max(axis=0) <= (4.5 * sigma).round()[:, None, None]
    owner, down, across, length, angle = gradients(xp, layers, shapes, places, wanted)
    length = length * xp.exp((down**2 + across**2) / (-4.5 * sigma[owner] ** 2))
    bins = xp.bincount(36 * owner + (36 * angle).round().astype(int) % 36, length, 36 * len(places)).reshape(-1, 36)
    bins = ndimage.convolve1d(bins, xp.array([1.0, 4, 6, 4, 1]), mode="wrap")
    left, right = xp.roll(bins, 1, axis=1), xp.roll(bins, -1, axis=1)
    peak = owner, at = xp.nonzero((bins > left) & (bins > right) & (bins >= 0.8 * bins.max(axis=1, keepdims=True)))
    turns = ((at + 0.5 * (left - right)[peak] / (left - 2 * bins + right)[peak]) / 36).astype(xp.float32)
    places, offset, sigma = places[owner], offset[owner], sigma[owner]

    (y, x), turn = xp.indices((77, 77), xp.float32) - 38, 2 * xp.pi * turns
    sine, cosine = ((each / (3 * sigma))[:, None, None] for each in (xp.sin(turn), xp.cos(turn)))
    row, column = x * sine + y * cosine, x * cosine - y * sine
    wanted = (abs(row) < 2.5) & (abs(column) < 2.5)
    owner, _, _, length, angle = gradients(xp, layers, shapes, places, wanted)
    row, column = row[wanted], column[wanted]
    index, share = owner[None], (length * xp.exp((row**2 + column**2) / -8))[None]
    for exact, side in ((row + 2.5, 6), (column + 2.5, 6), (8 * (angle - turns[owner]), 8)):
        low, part = xp.floor(exact).astype(int), exact - xp.floor(exact)
        index = xp.concatenate([index * side + low % side, index * side + (low + 1) % side])
        share = xp.concatenate([share * (1 - part), share * part])
    bins = (
        xp.bincount(index.ravel(), share.ravel(), 288 * len(places)).reshape(-1, 6, 6, 8)[:, 1:5, 1:5].reshape(-1, 128)
    )
    bins = xp.minimum(bins, 0.2 * xp.linalg.norm(bins, axis=1, keepdims=True))
    descriptors = (512 * bins / xp.linalg.norm(bins, axis=1, keepdims=True).clip(1e-7)).round().clip(0, 255)
    scaled = xp.stack([places[:, 3] + offset[:, 2], places[:, 2] + offset[:, 1], sigma]) * 2.0 ** (places[:, 0] - 1)
    keypoints = xp.stack([*scaled, -360 * turns % 360], axis=1)
    return keypoints.astype(xp.float32), descriptors.astype(xp.uint8)
