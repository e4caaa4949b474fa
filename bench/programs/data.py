"""Signals, images, statistics, finance and learning."""

import numpy as np


def smoothing(n=100_000):
    signal = np.sin(np.arange(n) / 50) + np.random.default_rng(2).normal(0, 0.3, n)
    level = np.empty(n)
    level[0] = signal[0]
    for i in range(1, n):
        level[i] = 0.9 * level[i - 1] + 0.1 * signal[i]
    return level


def blur(n=1024):
    image = np.random.default_rng(3).integers(0, 256, (n, n), dtype=np.uint8)
    t = np.arange(-2, 3)
    kernel = np.exp(-(t[:, None] ** 2 + t[None, :] ** 2) / 2.0)
    kernel /= kernel.sum()
    padded = np.pad(image / 255.0, 2, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (5, 5))
    blurred = (windows * kernel).sum(axis=(2, 3))
    return np.hypot(*np.gradient(blurred))


def survey(n=200_000):
    rng = np.random.default_rng(4)
    table = rng.random((n, 6))
    table[table < 0.02] = np.nan
    table = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    score = (table - table.mean(axis=0)) / table.std(axis=0)
    outcome = score @ np.linspace(1, 2, 6) + np.tanh(score[:, 0] * score[:, 1])
    fit = np.linalg.solve(score.T @ score, score.T @ outcome)
    counts, _ = np.histogram(outcome, bins=40)
    return fit, np.corrcoef(score.T), np.percentile(outcome, [5, 50, 95]), counts


def options(n=1_000_000):
    def cdf(x):
        t = 1 / (1 + 0.2316419 * np.abs(x))
        series = t * (
            0.3193815 + t * (-0.3565638 + t * (1.781478 + t * (-1.821256 + t * 1.330274)))
        )
        tail = np.exp(-0.5 * x * x) / np.sqrt(2 * np.pi) * series
        return np.where(x > 0, 1 - tail, tail)

    spot, years, strike, rate, sigma = (
        np.linspace(50, 150, n),
        np.linspace(2, 0.1, n),
        100,
        0.03,
        0.2,
    )
    d1 = (np.log(spot / strike) + (rate + sigma**2 / 2) * years) / (sigma * np.sqrt(years))
    d2 = d1 - sigma * np.sqrt(years)
    call = spot * cdf(d1) - strike * np.exp(-rate * years) * cdf(d2)
    return call, call - spot + strike * np.exp(-rate * years)


def drawdown(n=10_000, days=250):
    np.random.seed(5)
    returns = 0.0003 + 0.01 * np.random.randn(n, days)
    prices = 100 * np.exp(np.cumsum(returns, axis=1))
    worst = np.max(1 - prices / np.maximum.accumulate(prices, axis=1), axis=1)
    return np.median(worst), np.mean(np.maximum(prices.mean(axis=1) - 100, 0))


def kmeans(n=20_000, steps=10, k=10):
    points = np.random.default_rng(6).normal(size=(n, 8))
    centres = points[:k].copy()
    for _ in range(steps):
        distances = np.linalg.norm(points[:, None, :] - centres[None, :, :], axis=2)
        labels = distances.argmin(axis=1)
        centres = np.array([points[labels == j].mean(axis=0) for j in range(k)])
    return centres, labels


def network(n=2000, steps=30):
    rng = np.random.default_rng(7)
    x = rng.normal(size=(n, 20))
    labels = (x[:, 0] * x[:, 1] > 0).astype(int) + (x[:, 2] > 0)
    w1, b1, w2 = 0.1 * rng.normal(size=(20, 64)), np.zeros(64), 0.1 * rng.normal(size=(64, 3))
    losses = []
    for _ in range(steps):
        hidden = np.tanh(x @ w1 + b1)
        logits = hidden @ w2
        p = np.exp(logits - logits.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        losses.append(-np.log(p[np.arange(n), labels]).mean())
        p[np.arange(n), labels] -= 1
        back = (p @ w2.T) * (1 - hidden**2)
        w2 -= 0.5 * hidden.T @ p / n
        w1 -= 0.5 * x.T @ back / n
        b1 -= 0.5 * back.mean(axis=0)
    return w1, np.array(losses)
