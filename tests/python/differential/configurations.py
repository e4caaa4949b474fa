"""The ways in which random programs are carried out."""

import random

from support import DEVICE

# The scale of the arrays, a count of programs (the usual tests run half), and the testing options.
CONFIGURATIONS = [
    ("tiny", 300, {"immediate": "always"}),
    ("tiny", 150, {}),
    ("tiny", 100, {"immediate": "never"}),
    ("tiny", 100, {"immediate": "never", "miniature": True}),
    ("odd", 100, {}),
    ("odd", 150, {"miniature": True}),
    ("odd", 50, {"immediate": "never", "miniature": True}),
    ("threaded", 30, {}),
    ("threaded", 10, {"immediate": "never", "miniature": True}),
]
if DEVICE != "cpu":
    # A GPU has no immediate path to speak of, and takes longer over each program.
    CONFIGURATIONS = [
        ("tiny", 40, {}),
        ("tiny", 40, {"immediate": "never", "miniature": True}),
        ("odd", 40, {}),
        ("odd", 80, {"miniature": True}),
        ("threaded", 5, {}),
    ]


def varied(seed, settings):
    """`settings`, under which two programs in three have their buffers against forbidden pages, and
    one in two switches at random between the interpreter and compiled code."""
    fence = [None, "before", "after"][seed % 3]
    tier = ["random", "compiled", "random", "interpreted"][seed // 3 % 4]
    return settings | {"tier": tier} | ({"fence": fence} if fence else {})


def configuration_of(seed, interprets=False):
    """A scale and testing options, which come in the test suite's proportions. If it `interprets`,
    the kernels of all but the largest arrays are scheduled for any CPU, and not compiled."""
    counts = [count for _, count, _ in CONFIGURATIONS]
    [(scale, _, settings)] = random.Random(seed).choices(CONFIGURATIONS, counts)
    if interprets and scale != "threaded":
        cpu = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"][seed % 4]
        settings = settings | {"interpret": True, "cpu": cpu}
    return scale, varied(seed, settings)
