"""Linear discriminant scores, as further inputs for the forest.

A tree splits on one feature at a time. With few samples it cannot find that crops differ along a
mix of features which all vary with the light; a discriminant can.
"""

import numpy as np
from scipy.linalg import lstsq, orth

# Of the covariance towards a sphere, since there are often more features than samples.
# Chosen by trial on the 66 plots of uav-crops.
SHRINKAGE = 0.3


def fit_discriminant(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(features + 1, classes): weights for standardised `values`, and then the intercepts."""
    values = values.astype(np.float64)
    classes, class_of = np.unique(codes, return_inverse=True)
    means = np.array([values[codes == code].mean(axis=0) for code in classes])
    deviations = values - means[class_of]

    # A season can have thousands of features, but the samples span no more directions than they
    # are many. The sphere keeps its size in those directions.
    samples, features = values.shape
    basis = orth(values.T) if features > samples and values.any() else np.eye(features)
    within = deviations @ basis
    sphere = np.eye(basis.shape[1]) * np.square(within).sum() / features
    covariance = ((1 - SHRINKAGE) * within.T @ within + SHRINKAGE * sphere) / samples
    weights = basis @ lstsq(covariance, (means @ basis).T)[0]
    # How often a crop was sampled says nothing about a parcel, so the intercepts hold no priors.
    return np.vstack([weights, -(means * weights.T).sum(axis=1) / 2])


def with_scores(values: np.ndarray, discriminant: np.ndarray) -> np.ndarray:
    """The values, and then each class's score: positive for the likeliest, by its lead."""
    scores = values @ discriminant[:-1] + discriminant[-1]
    two_best = np.sort(scores, axis=1)[:, -2:]
    scores -= two_best.mean(axis=1, keepdims=True)
    return np.hstack([values, scores.astype(np.float32)])
