"""Where in a parcel a survey's point lies, and how many points each group of parcels gets."""

import numpy as np
import shapely

CIRCLE_TOLERANCE = 0.05  # of the parcel's mean half width: nobody paces out a point more finely
CENTRAL_CLEARANCE = 0.8
"""The centroid is used if it is this share as far from the edge as any point can be."""
ROUNDING_M = 0.01
"""Degrees with seven decimals are this exact. A point nearer the edge could be rounded over it."""


def inner_points(shapes: np.ndarray) -> np.ndarray:
    """A point well inside each polygon, also a ring or an L.

    Args:
        shapes: Polygons with an area, in metres.
    """
    half_widths = shapely.area(shapes) / shapely.length(shapes)
    radii = shapely.maximum_inscribed_circle(shapes, CIRCLE_TOLERANCE * half_widths)
    # In a long strip the largest circle may lie at either end, where the crop is least typical.
    centroids = shapely.centroid(shapes)
    is_clear = edge_distances(centroids, shapes) >= CENTRAL_CLEARANCE * shapely.length(radii)
    is_central = is_clear & shapely.contains(shapes, centroids)
    return np.asarray(np.where(is_central, centroids, shapely.get_point(radii, 0)))


def edge_distances(points: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """How many metres each of the `points` lies from the edge of its polygon among `shapes`."""
    return np.asarray(shapely.distance(points, shapely.boundary(shapes)))


def random_points(shape: shapely.Geometry, count: int, random: np.random.Generator) -> np.ndarray:
    """Independent points, for which every square metre of a polygon is as likely as any other.

    Args:
        shape: A polygon with an area, in metres.
        count: How many points to draw.
        random: The source of chance.
    """
    inner = shape.buffer(-ROUNDING_M, join_style="mitre")
    land = shape if inner.is_empty else inner
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(land))
    areas = shapely.area(triangles)
    chosen = random.choice(triangles, count, p=areas / areas.sum())
    corners = shapely.get_coordinates(chosen).reshape(count, 4, 2)[:, :3]
    weights = random.dirichlet(np.ones(3), count)  # uniform over a triangle
    return np.asarray(shapely.points(np.einsum("pc,pcx->px", weights, corners)))


def allocate(
    count: int, weights: np.ndarray, least: np.ndarray | int, room: np.ndarray
) -> np.ndarray:
    """Share points among groups in proportion to their weights, by Sainte-Laguë's method.

    Args:
        count: How many points there are. The groups must have room for them.
        weights: One for each group, above 0.
        least: Each group first gets this many, as far as the points and its room allow.
        room: The most that each group can take, from 1 up.
    """
    shares = np.zeros(len(weights), int)
    for _ in range(count):
        has_room = shares < room
        is_short = has_room & (shares < least)
        if (shares == 0).any():
            claims = np.where(shares == 0, weights, 0)
        elif is_short.any():  # if the points run out, the rare groups must not be the ones to lack
            claims = np.where(is_short & (shares == shares[is_short].min()), 1 / weights, 0)
        else:
            claims = weights / (2 * shares + 1)
        shares[(claims * has_room).argmax()] += 1
    return shares
