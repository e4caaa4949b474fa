"""Workloads from six fields, with the odd sizes, short axes and narrow types that real data has."""

from __future__ import annotations

import math
from functools import partial

from workloads import workload

applied = partial(workload, "applied")


# Images


@applied(((2047, 3071, 3), "uint8"))
def greyscale(xp, image):
    r, g, b = (xp.astype(image[:, :, channel], xp.int32) for channel in range(3))
    return xp.astype((77 * r + 150 * g + 29 * b + 128) >> 8, xp.uint8)


@applied(((2049, 3001), "uint8"))
def sobel(xp, image):
    p = xp.astype(image, xp.int16)
    across, down = p[:, 2:] - p[:, :-2], p[2:, :] - p[:-2, :]
    gx = across[:-2, :] + 2 * across[1:-1, :] + across[2:, :]
    gy = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    return xp.astype(xp.clip(xp.abs(gx) + xp.abs(gy), 0, 255), xp.uint8)


@applied(((1201, 1921, 4), "uint8"), ((1201, 1921, 3), "uint8"))
def alpha_blend(xp, front, back):
    front, back = xp.astype(front, xp.int32), xp.astype(back, xp.int32)
    colour, alpha = front[:, :, :3], front[:, :, 3:]
    return xp.astype((colour * alpha + back * (255 - alpha) + 127) // 255, xp.uint8)


@applied(((1502, 2006, 3), "float32"))
def halve_image(xp, image):
    return xp.mean(xp.reshape(image, (751, 2, 1003, 2, 3)), axis=(1, 3))


@applied(((1031, 1543, 3), "float32"))
def gaussian_blur(xp, image):
    taps = [n / 64 for n in (1, 6, 15, 20, 15, 6, 1)]
    height, width = image.shape[0] - 6, image.shape[1] - 6
    rows = sum(tap * image[:, k : k + width, :] for k, tap in enumerate(taps))
    return sum(tap * rows[k : k + height, :, :] for k, tap in enumerate(taps))


# Finance


@applied(*[((1_000_003,), "float64")] * 3)
def black_scholes(xp, spot, strike, years):
    def normal_cdf(d):
        k = 1 / (1 + 0.2316419 * xp.abs(d))
        series = 0.319382 + k * (-0.356564 + k * (1.781478 + k * (-1.821256 + k * 1.330274)))
        tail = xp.exp(-0.5 * d * d) / math.sqrt(2 * math.pi) * k * series
        return xp.where(d > 0, 1 - tail, tail)

    rate, spread = 0.02, 0.3 * xp.sqrt(years)
    d1 = (xp.log(spot / strike) + rate * years) / spread + spread / 2
    return spot * normal_cdf(d1) - strike * xp.exp(-rate * years) * normal_cdf(d1 - spread)


@applied(((20_011, 253), "float64"), span=(-1.7, 1.7))
def asian_option(xp, shocks):
    prices = 100 * xp.exp(xp.cumulative_sum(0.0001 + 0.0126 * shocks, axis=1))
    return xp.clip(xp.mean(prices, axis=1) - 95, 0, None)


@applied(((5003,), "float64"), ((41,), "float64"))
def american_put(xp, strikes, leaves):
    """A binomial tree for each strike, rolled back over ever shorter slices."""
    value = xp.clip(strikes[:, None] - leaves, 0, None)
    for level in range(40, 0, -1):
        held = 0.9995 * (0.51 * value[:, 1:] + 0.49 * value[:, :-1])
        value = xp.maximum(held, strikes[:, None] - leaves[:level] * 1.01 ** (40 - level))
    return value[:, 0]


# Statistics


@applied(((200_003, 37), "float64"))
def standardise(xp, table):
    return (table - xp.mean(table, axis=0)) / xp.std(table, axis=0)


@applied(((61, 1009, 127), "float32"))
def kurtosis(xp, x):
    d = x - xp.mean(x, axis=1, keepdims=True)
    return xp.mean(d**4, axis=1) / xp.mean(d**2, axis=1) ** 2


@applied(((501,), "float64"), ((10_007,), "float64"))
def kernel_density(xp, grid, samples):
    z = (grid[:, None] - samples[None, :]) / 0.05
    return xp.mean(xp.exp(-0.5 * z * z), axis=1) / (0.05 * math.sqrt(2 * math.pi))


@applied(((200_003, 3), "float64"), *[((11, 3), "float64")] * 2, ((11,), "float64"))
def mixture_likelihood(xp, points, means, scales, weights):
    z = (points[:, None, :] - means) / scales
    each = xp.log(weights) - xp.sum(xp.log(scales), axis=1) - 0.5 * xp.sum(z * z, axis=2)
    top = xp.max(each, axis=1)
    return top + xp.log(xp.sum(xp.exp(each - top[:, None]), axis=1))


# Signals


@applied(((3_000_017,), "float32"), ((31,), "float32"), span=(-1, 1))
def fir_filter(xp, signal, taps):
    count = signal.shape[0] - 30
    return sum(taps[k] * signal[k : k + count] for k in range(31))


@applied(((67, 65_537), "complex64"), ((67,), "complex64"), span=(-1, 1))
def beamform(xp, channels, steering):
    return xp.abs(xp.sum(xp.conj(steering)[:, None] * channels, axis=0)) ** 2


@applied(((3_000_017,), "complex64"))
def demodulate(xp, z):
    turn = z[1:] * xp.conj(z[:-1])
    return xp.atan2(xp.imag(turn), xp.real(turn))


@applied(((5, 1_000_003, 2), "int16"), ((5, 2), "int16"))
def mix_tracks(xp, tracks, gains):
    scaled = xp.astype(tracks, xp.int32) * xp.astype(gains, xp.int32)[:, None, :] // 50_000
    return xp.astype(xp.clip(xp.sum(scaled, axis=0, dtype=xp.int32), -32768, 32767), xp.int16)


# Simulation


@applied(*[((769, 1025), "float32")] * 2, span=(0.2, 0.6))
def gray_scott(xp, u, v):
    def laplacian(a):
        return sum(xp.roll(a, shift, axis=axis) for shift in (1, -1) for axis in (0, 1)) - 4 * a

    for _ in range(10):
        reaction = u * v * v
        u = u + 0.16 * laplacian(u) - reaction + 0.035 * (1 - u)
        v = v + 0.08 * laplacian(v) + reaction - 0.1 * v
    return u - v


@applied(*[((700_001, 3), "float64")] * 3, span=(-1, 1))
def boris_push(xp, velocity, electric, magnetic):
    def cross(a, b):
        pairs = (1, 2), (2, 0), (0, 1)
        return xp.stack([a[:, i] * b[:, j] - a[:, j] * b[:, i] for i, j in pairs], axis=1)

    t, before = 0.05 * magnetic, velocity + 0.05 * electric
    s = 2 * t / (1 + xp.sum(t * t, axis=1, keepdims=True))
    return before + cross(before + cross(before, t), s) + 0.05 * electric


@applied(((1499, 2003), "uint8"))
def game_of_life(xp, noise):
    cells = noise & 1
    for _ in range(8):
        columns = cells + xp.roll(cells, 1, axis=0) + xp.roll(cells, -1, axis=0)
        block = columns + xp.roll(columns, 1, axis=1) + xp.roll(columns, -1, axis=1)
        cells = xp.astype((block == 3) | ((block == 4) & (cells == 1)), xp.uint8)
    return cells


# Machine learning


@applied(*[((5_000_011,), "float32")] * 4)
def adam_step(xp, weights, gradient, mean, variance):
    mean, variance = 0.9 * mean + 0.1 * gradient, 0.999 * variance + 0.001 * gradient**2
    return weights - 1e-3 * (mean / 0.65) / (xp.sqrt(variance / 0.01) + 1e-8)


@applied(((33, 67, 55, 57), "float32"), *[((67, 1, 1), "float32")] * 2, span=(-1, 1))
def batch_norm(xp, x, gain, bias):
    mean = xp.mean(x, axis=(0, 2, 3), keepdims=True)
    variance = xp.var(x, axis=(0, 2, 3), keepdims=True)
    return xp.clip((x - mean) / xp.sqrt(variance + 1e-5) * gain + bias, 0, None)


@applied(((8191, 1003), "float32"), ((8191,), "int64"), span=(-8, 8))
def cross_entropy(xp, logits, labels):
    shifted = logits - xp.max(logits, axis=1, keepdims=True)
    log_odds = shifted - xp.log(xp.sum(xp.exp(shifted), axis=1, keepdims=True))
    return -xp.take_along_axis(log_odds, labels[:, None] % 1003, axis=1)[:, 0]


@applied(((17, 59, 61, 72), "float32"), ((3, 3, 72), "float32"), span=(-1, 1))
def depthwise_convolution(xp, x, weights):
    windows = ((i, j) for i in range(3) for j in range(3))
    y = sum(x[:, i : i + 57, j : j + 59, :] * weights[i, j, :] for i, j in windows)
    return xp.clip(y, 0, 6)


@applied(*[((12, 509, 64), "float32")] * 3, span=(-1, 1))
def attention(xp, queries, keys, values):
    scores = queries @ xp.matrix_transpose(keys) / 8
    e = xp.exp(scores - xp.max(scores, axis=2, keepdims=True))
    return e / xp.sum(e, axis=2, keepdims=True) @ values
