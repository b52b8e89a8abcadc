"""The yardstick: a fixed-length GDI simulation as batched matrix products in NumPy."""

import numpy as np

BATCH = 256  # small enough for the scores to stay in cache


def batched_gdi(success, n_examinees, length, seed=0):
    """Return the share of uniform profiles recovered; `success` is items by profiles."""
    rng = np.random.default_rng(seed)
    n_items, n_profiles = success.shape
    moments = np.stack([success.T, success.T**2])
    likelihoods = np.stack([1 - success, success])
    buffer = np.empty((2, BATCH, n_items))
    n_recovered = 0
    for size in np.diff(np.r_[0:n_examinees:BATCH, n_examinees]):
        everyone, truth = np.arange(size), rng.integers(n_profiles, size=size)
        posterior = np.ones((size, n_profiles))
        history = [rng.integers(n_items, size=size)]
        while True:
            answers = (rng.random(size) < success[history[-1], truth]).view(np.int8)
            posterior *= likelihoods[answers, history[-1]]
            posterior /= posterior.sum(axis=1)[:, None]
            if len(history) == length:
                break
            means, variances = np.matmul(posterior, moments, out=buffer[:, :size])
            variances -= np.square(means, out=means)
            variances[everyone, history] = -np.inf
            history.append(variances.argmax(axis=1))
        n_recovered += np.count_nonzero(posterior.argmax(axis=1) == truth)
    return n_recovered / n_examinees


def batched_gdi_of_answers(chances, n_examinees, length, seed=0):
    """The same for items with more answers; `chances` is answers by items by profiles."""
    rng = np.random.default_rng(seed)
    n_answers, n_items, n_profiles = chances.shape
    # One product for the mean of each answer, and one for all the second moments together.
    moments = (
        np.concatenate([chances, (chances**2).sum(axis=0, keepdims=True)]).swapaxes(1, 2).copy()
    )
    limits, buffer = chances.cumsum(axis=0)[:-1], np.empty((n_answers + 1, BATCH // 2, n_items))
    n_recovered = 0
    for size in np.diff(np.r_[0 : n_examinees : BATCH // 2, n_examinees]):
        everyone, truth = np.arange(size), rng.integers(n_profiles, size=size)
        posterior = np.ones((size, n_profiles))
        history = [rng.integers(n_items, size=size)]
        while True:
            answers = (rng.random(size) >= limits[:, history[-1], truth]).sum(axis=0)
            posterior *= chances[answers, history[-1]]
            posterior /= posterior.sum(axis=1)[:, None]
            if len(history) == length:
                break
            *means, variances = np.matmul(posterior, moments, out=buffer[:, :size])
            for mean in means:
                variances -= np.square(mean, out=mean)
            variances[everyone, history] = -np.inf
            history.append(variances.argmax(axis=1))
        n_recovered += np.count_nonzero(posterior.argmax(axis=1) == truth)
    return n_recovered / n_examinees
