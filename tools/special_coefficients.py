"""Derives the polynomials of Fusile's special functions. It needs mpmath.

python tools/special_coefficients.py > crates/fusile-maths/src/special/coefficients.rs && cargo fmt

Each function is first brought to a form that varies slowly. Interpolating that at Chebyshev's nodes
is then nearly as good as a minimax fit, and takes as many terms as the width needs.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
from coefficients import DIGITS, Approximation, minimax, print_table, split

Function = Callable[[mp.mpf], mp.mpf]
HALF = mp.mpf(1) / 2


@dataclass(frozen=True)
class Interpolation:
    """A polynomial `P(t)` for `target(t)`, whose errors count `weight` times in the function."""

    name: str
    formula: str
    target: Function
    interval: tuple[float, float]
    weight: float = 1

    def fit(self, digits: int) -> list[mp.mpf]:
        """The coefficients, lowest first. Chebyshev's series tells how many matter."""
        angles, nodes = self.nodes(64)
        values = [self.target(t) for t in nodes]
        series = [mp.fdot(values, [mp.cos(k * x) for x in angles]) / 32 for k in range(64)]
        while abs(series[-1]) * self.weight < mp.ldexp(1, -digits - 2):
            series.pop()
        _, nodes = self.nodes(len(series))
        powers = mp.matrix([[t**k for k in range(len(nodes))] for t in nodes])
        coefficients = mp.lu_solve(powers, [self.target(t) for t in nodes])
        return [mp.fadd(x, 0, prec=digits) for x in coefficients]

    def nodes(self, count: int) -> tuple[list[mp.mpf], list[mp.mpf]]:
        """So many of Chebyshev's angles, and their points in the interval."""
        low, high = self.interval
        angles = [mp.pi * (k + HALF) / count for k in range(count)]
        return angles, [low + (high - low) * (1 + mp.cos(x)) / 2 for x in angles]


def erfcx(x: mp.mpf) -> mp.mpf:
    return mp.erfc(x) * mp.exp(x * x)


def scaled_erfc(t: mp.mpf) -> mp.mpf:
    x = 3 * (1 + t) / (1 - t)
    return (1 + 2 * x) * erfcx(x) - 1


def erfinv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def stirling(z: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - HALF) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_tail(z: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(z)
    return (mp.digamma(x) - mp.log(x) + 1 / (2 * x)) / z


DIGAMMA_ZERO = mp.findroot(mp.digamma, 1.46)


def squared_zeros(order: int) -> list[mp.mpf]:
    return [mp.besseljzero(order, k) ** 2 for k in (1, 2)]


def bessel(order: int) -> list[Interpolation]:
    zeros = squared_zeros(order)

    def scaled_i(t: mp.mpf) -> mp.mpf:
        x = 16 / (t + 1)
        return mp.besseli(order, x) * mp.exp(-x) * mp.sqrt(x)

    def near(z: mp.mpf) -> mp.mpf:
        leading = (mp.sqrt(z) / 2) ** order * (1 - z / zeros[0]) * (1 - z / zeros[1])
        return (mp.besselj(order, mp.sqrt(z)) / leading - 1) / z

    def hankel(t: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
        x = mp.sqrt(50 / (t + 1))
        phase = x - (2 * order + 1) * mp.pi / 4
        both = mp.hankel1(order, x) * mp.expj(-phase) * mp.sqrt(x / 2)
        return both.real, both.imag * x

    i, j, t = f"I{order}(x)", f"J{order}(x)", "50 / x² - 1"
    amplitude = f"{j} = √(2 / x) (P cos χ - Q sin χ / x)"
    return [
        Interpolation(f"I{order}_FAR", f"{i} = e^x P(16 / x - 1) / √x", scaled_i, (-1, 1), 4),
        Interpolation(
            f"J{order}_NEAR",
            f"{j} = {'x / 2 ' * order}(1 - x² / z₁) (1 - x² / z₂) (1 + x² P(x²))",
            near,
            (0, 25),
            64,
        ),
        Interpolation(f"J{order}_P", f"{amplitude}: P({t})", lambda t: hankel(t)[0], (-1, 1), 2),
        Interpolation(f"J{order}_Q", f"{amplitude}: Q({t})", lambda t: hankel(t)[1], (-1, 1), 0.4),
    ]


INTERPOLATIONS = [
    Interpolation(
        "ERF", "erf(x) = x + x P(x²)", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, (0, 1)
    ),
    Interpolation(
        "ERFC", "erfc(x) = e^-x² (1 + P((x - 3) / (x + 3))) / (1 + 2x)", scaled_erfc, (-1, 0.81)
    ),
    Interpolation(
        "ERFINV",
        "erfinv(x) = x P(w - 3), with w = -log(1 - x²)",
        lambda t: erfinv_ratio(t + 3),
        (-3, 3.25),
    ),
    Interpolation(
        "ERFINV_TAIL",
        "erfinv(x) = x √w P(1 / √w - 9/32)",
        lambda t: erfinv_ratio((t + 9 / 32) ** -2) * (t + 9 / 32),
        (0.165 - 9 / 32, 0.4 - 9 / 32),
    ),
    Interpolation(
        "GAMMA",
        "gamma(1 + f) = 1 / (1 + f (1 - f) P(f - 1/2))",
        lambda t: (mp.rgamma(1.5 + t) - 1) / (HALF**2 - t * t),
        (-0.5, 0.5),
        0.25,
    ),
    Interpolation(
        "LOG_GAMMA",
        "log(gamma(2 + t)) = t (t + 1) P(t)",
        lambda t: mp.loggamma(2 + t) / (t * (t + 1)) if abs(t) > 1e-50 else 1 - mp.euler,
        (-1, 1),
        2,
    ),
    Interpolation(
        "STIRLING",
        "log(gamma(x)) = (x - 1/2) log(x) - x + log(2π) / 2 + P(1 / x²) / x",
        stirling,
        (0, 1 / 64),
        4,
    ),
    Interpolation(
        "DIGAMMA",
        "digamma(2 + t) = (2 + t - x₀) P(t)",
        lambda t: mp.digamma(2 + t) / (2 + t - DIGAMMA_ZERO),
        (-1, 1),
    ),
    Interpolation(
        "DIGAMMA_TAIL",
        "digamma(x) = log(x) - 1 / 2x + P(1 / x²) / x²",
        digamma_tail,
        (0, 1 / 64),
        1 / 64,
    ),
    *bessel(0),
    *bessel(1),
]


def erf_tail(digits: int, terms: int, limit: float) -> list[mp.mpf]:
    """Most of its interval hardly counts, so this one is a weighted minimax fit."""
    approximation = Approximation(
        "ERF_TAIL",
        "",
        lambda t: mp.log(erfcx(1 + t)),
        lambda t: mp.erfc(1 + t) + mp.ldexp(16, -digits),
        (mp.mpf(0), mp.mpf(limit) - 1),
        (terms, terms),
    )
    coefficients, error = minimax(approximation, terms, digits)
    assert error < mp.ldexp(1, -digits - 1), error
    return coefficients


def series_of_i(order: int, digits: int) -> list[mp.mpf]:
    """Taylor's terms are all positive, and those that matter at `x = 8` are kept."""
    terms = [1 / (4**k * mp.factorial(k) * mp.factorial(k + order)) for k in range(1, 40)]
    least = mp.ldexp(mp.besseli(order, 8) / 4**order, -digits - 2)
    return [mp.fadd(x, 0, prec=digits) for k, x in enumerate(terms, 1) if x * 64**k > least]


def main() -> None:
    print("//! Polynomials, lowest term first. Written by `tools/special_coefficients.py`.")
    print("\nuse crate::polynomial::Table;")
    for each in INTERPOLATIONS:
        print_table(each.name, f"`{each.formula}`.", *map(each.fit, DIGITS))
    tails = erf_tail(24, 6, 4), erf_tail(53, 17, 6)
    print_table("ERF_TAIL", "`erf(x) = 1 - exp(P(x - 1) - x²)`.", *tails)
    for order in (0, 1):
        doc = f"`I{order}(x) = {'x / 2 ' * order}(1 + x² P(x²))`."
        print_table(f"I{order}_NEAR", doc, *(series_of_i(order, digits) for digits in DIGITS))
        inverses = [[mp.fdiv(1, z, prec=digits) for z in squared_zeros(order)] for digits in DIGITS]
        doc = f"`1 / z₁` and `1 / z₂`, for the squares of the first zeros of `J{order}`."
        print_table(f"J{order}_ZEROS", doc, *inverses)
    for name, meaning, value in [
        ("DIGAMMA_ZERO", "the positive zero of `digamma`", DIGAMMA_ZERO),
        ("HALF_LOG_TAU", "log(2π) / 2", mp.log(2 * mp.pi) / 2),
    ]:
        print_table(name, f"Parts that sum to {meaning}.", *(split(value, 2, x) for x in DIGITS))


if __name__ == "__main__":
    main()
