"""Sklansky and Gonzalez's polygonal approximation, by intersecting cones."""

from cmath import phase
from math import asin, pi

from edge.signature import Float64Array


def find_polygon_corners(xy: Float64Array, tolerance: float) -> list[int]:
    """Return the indices of the polygon's corners, including the first and the last point.

    Every point of `xy`, shape (n, 2), is within `tolerance` of the side that spans it.
    """
    points = (xy[:, 0] + 1j * xy[:, 1]).tolist()
    last_index = len(points) - 1
    corner_indices = [0]
    while corner_indices[-1] < last_index:
        corner_indices.append(_find_next_corner(points, corner_indices[-1], tolerance))
    return corner_indices


def _find_next_corner(points: list[complex], start_index: int, tolerance: float) -> int:
    """Return the index at which the side from `start_index` ends.

    The end must be inside the cone of directions that pass within `tolerance` of all earlier
    points. It must also be the farthest point so far, or a retraced line would be one side.
    """
    origin = points[start_index]
    corner_index = start_index + 1
    max_distance = 0.0
    inverse_axis = 0j  # zero until a point is farther than `tolerance` from `origin`
    min_angle = -pi
    max_angle = pi
    # This loop runs for every sample. Calls to `min` and `max` would double its time.
    for index in range(corner_index, len(points)):
        ray = points[index] - origin
        distance = abs(ray)
        if distance < max_distance - tolerance:
            break
        if distance <= tolerance:
            if not inverse_axis:
                corner_index = index
            continue
        half_angle = asin(tolerance / distance)
        if not inverse_axis:
            inverse_axis = ray.conjugate()
            corner_index = index
            max_distance = distance
            min_angle = -half_angle
            max_angle = half_angle
            continue
        angle = phase(ray * inverse_axis)
        if distance >= max_distance:
            max_distance = distance
            if min_angle <= angle <= max_angle:
                corner_index = index
        if angle - half_angle > min_angle:
            min_angle = angle - half_angle
        if angle + half_angle < max_angle:
            max_angle = angle + half_angle
        if min_angle > max_angle:
            break
    return corner_index
