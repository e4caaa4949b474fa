"""Automata, graphs and dynamic programming."""

import numpy as np


def life(n=1000, steps=30):
    board = (np.random.default_rng(8).random((n, n)) < 0.3).astype(np.uint8)
    for _ in range(steps):
        around = sum(
            np.roll(np.roll(board, i, 0), j, 1) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j
        )
        board = ((around == 3) | ((board == 1) & (around == 2))).astype(np.uint8)
    return board


def shortest_paths(n=300):
    rng = np.random.default_rng(9)
    distance = np.where(rng.random((n, n)) < 0.1, rng.random((n, n)), np.inf)
    np.fill_diagonal(distance, 0)
    for k in range(n):
        distance = np.minimum(distance, distance[:, k, None] + distance[None, k, :])
    return distance


def knapsack(n=100_000, items=200):
    rng = np.random.default_rng(10)
    weights, values = rng.integers(1, n // 20, items), rng.integers(1, 1000, items)
    best = np.zeros(n + 1, dtype=np.int64)
    for weight, value in zip(weights, values, strict=True):
        best[weight:] = np.maximum(best[weight:], best[:-weight] + value)
    return best
