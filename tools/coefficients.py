"""Derives the polynomials and constants of Fusile's maths functions. It needs mpmath.

python tools/coefficients.py > crates/fusile-maths/src/coefficients.rs && cargo fmt
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp

mp.mp.prec = 256
DIGITS = (24, 53)
NODES = 200


@dataclass(frozen=True)
class Approximation:
    """A polynomial `P(t)` for `target(t)`, where an error in `P` counts `weight(t)` times."""

    name: str
    formula: str
    target: Callable[[mp.mpf], mp.mpf]
    weight: Callable[[mp.mpf], mp.mpf]
    interval: tuple[mp.mpf, mp.mpf]
    terms: tuple[int, int]


def odd(
    name: str, function: Callable[[mp.mpf], mp.mpf], limit: mp.mpf, terms: tuple[int, int]
) -> Approximation:
    """`function(r) = r + r³ P(r²)`, with the least relative error up to `limit`."""
    return Approximation(
        name.upper(),
        f"{name}(r) = r + r³ P(r²)",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        (mp.mpf(0), limit**2),
        terms,
    )


def reciprocal(
    name: str, function: Callable[[mp.mpf], mp.mpf], limit: mp.mpf, terms: tuple[int, int]
) -> Approximation:
    """`function(r) = r / (1 + r² P(r²))`, with the least relative error up to `limit`."""
    return Approximation(
        name.upper(),
        f"{name}(r) = r / (1 + r² P(r²))",
        lambda z: (mp.sqrt(z) / function(mp.sqrt(z)) - 1) / z,
        lambda z: mp.sqrt(z) * function(mp.sqrt(z)),
        (mp.mpf(0), limit**2),
        terms,
    )


# Range reduction picks its multiple with rounded arithmetic, so it can overshoot a little.
OVERSHOOT = mp.mpf("0.025")
HALF_LN_2 = mp.log(2) / 2 + mp.mpf("0.0001")
LOG_LIMIT = (mp.sqrt(2) - 1) / (mp.sqrt(2) + 1)

APPROXIMATIONS = [
    Approximation(
        "EXPM1",
        "expm1(r) = r + r² P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        (-HALF_LN_2, HALF_LN_2),
        (5, 10),
    ),
    Approximation(
        "LOG",
        "2 atanh(r) = 2r + r³ P(r²)",
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z / 2,
        (mp.mpf(0), LOG_LIMIT**2),
        (3, 7),
    ),
    Approximation(
        "PRECISE_LOG",
        "atanh(r) = r + r³/3 + r⁵ P(r²)",
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z**2,
        (mp.mpf(0), LOG_LIMIT**2),
        (3, 7),
    ),
    odd("sin", mp.sin, mp.pi / 2 + OVERSHOOT, (4, 8)),
    reciprocal("tan", mp.tan, mp.pi / 4 + OVERSHOOT, (4, 9)),
    reciprocal("tanh", mp.tanh, HALF_LN_2 / 2, (2, 5)),
    odd("asin", mp.asin, mp.mpf("0.5"), (5, 12)),
    odd("atan", mp.atan, mp.mpf(1), (8, 20)),
]

SPLIT_CONSTANTS = [
    ("PI", "π", +mp.pi, 3),
    ("LN_2", "log(2)", mp.log(2), 2),
    ("LOG10_2", "log10(2)", mp.log10(2), 2),
    ("THIRD", "1/3", mp.mpf(1) / 3, 2),
]


def minimax(approximation: Approximation, terms: int, digits: int) -> tuple[list[mp.mpf], mp.mpf]:
    """The coefficients, lowest first, and their worst weighted error.

    Lawson's algorithm: least squares, again and again, stressing the nodes that fared worst.
    Coefficients are rounded one at a time, and the later ones make up for the earlier.
    """
    low, high = approximation.interval
    nodes = [low + (high - low) * mp.sinpi((i + 0.5) / NODES / 2) ** 2 for i in range(NODES)]
    weights = [approximation.weight(t) for t in nodes]
    columns = [[w * t**k for t, w in zip(nodes, weights, strict=True)] for k in range(terms)]
    rest = [w * approximation.target(t) for t, w in zip(nodes, weights, strict=True)]
    stress = [mp.mpf(1)] * NODES
    coefficients: list[mp.mpf] = []
    while columns:
        for _ in range(3 if coefficients else 30):
            stressed = [[s * c for s, c in zip(stress, column, strict=True)] for column in columns]
            normal = mp.matrix([[mp.fdot(row, column) for column in columns] for row in stressed])
            fit = list(mp.lu_solve(normal, [mp.fdot(row, rest) for row in stressed]))
            errors = [abs(mp.fdot(fit, row) - r) for *row, r in zip(*columns, rest, strict=True)]
            worst = max(errors)
            stress = [s * error / worst for s, error in zip(stress, errors, strict=True)]
        coefficients.append(mp.fadd(fit[0], 0, prec=digits))
        rest = [r - coefficients[-1] * c for r, c in zip(rest, columns.pop(0), strict=True)]
    if approximation.name == "SIN":
        # Half a unit more at the peak, so that rounding errors do not keep cos(0) below 1.
        lift = mp.ldexp(0.5, -digits) / (mp.pi / 2) ** (2 * terms + 1)
        coefficients[-1] = mp.fadd(coefficients[-1], lift, prec=digits)
    polynomial = coefficients[::-1]
    return coefficients, max(
        w * abs(mp.polyval(polynomial, t) - approximation.target(t))
        for t, w in zip(nodes, weights, strict=True)
    )


def split(value: mp.mpf, count: int, digits: int) -> list[mp.mpf]:
    """Positive floats that sum to `value`. Mixed signs would spoil signed zeros and infinities."""
    parts: list[mp.mpf] = []
    for remaining in reversed(range(count)):
        parts.append(mp.fsub(value, sum(parts), prec=digits, rounding="d" if remaining else "n"))
    return parts


def print_table(name: str, doc: str, single: list[mp.mpf], double: list[mp.mpf]) -> None:
    lists = [", ".join(repr(float(value)) for value in values) for values in (single, double)]
    print(f"\n/// {doc}")
    print(f"pub const {name}: Table = Table {{ single: &[{lists[0]}], double: &[{lists[1]}] }};")


def main() -> None:
    print("//! Polynomials, lowest term first, and constants. Written by `tools/coefficients.py`.")
    print('\n#![expect(clippy::approx_constant, reason = "these are split on purpose")]')
    print("\nuse super::polynomial::Table;")
    for approximation in APPROXIMATIONS:
        fits = [
            minimax(approximation, *pair) for pair in zip(approximation.terms, DIGITS, strict=True)
        ]
        errors = " and ".join(f"2^{float(mp.log(error, 2)):.1f}" for _, error in fits)
        doc = f"`{approximation.formula}`, with relative errors of {errors}."
        print_table(approximation.name, doc, fits[0][0], fits[1][0])
    for name, meaning, value, count in SPLIT_CONSTANTS:
        single, double = (split(value, count, digits) for digits in DIGITS)
        print_table(name, f"Positive parts that sum to {meaning}.", single, double)
    with mp.workprec(64 * 21):
        words = [int(mp.ldexp(1 / mp.pi, 64 * i)) % 2**64 for i in range(20)]
    print("\n/// The bits of 1/π, starting with a word for its integer part.")
    print(f"pub static INVERSE_PI: [u64; 20] = [{', '.join(f'{word:#018x}' for word in words)}];")


if __name__ == "__main__":
    main()
