"""The programs by name, and their inputs."""

import numpy

PROGRAMS = {}


def program(*shapes, dtype="float64"):
    """Registers a function of a library and of random arrays with these shapes."""
    return lambda f: PROGRAMS.setdefault(f.__name__, (f, shapes, dtype))


def inputs(name):
    _, shapes, dtype = PROGRAMS[name]
    rng = numpy.random.default_rng(0)
    return [(rng.random(shape) * (255 if "int" in dtype else 1)).astype(dtype) for shape in shapes]


def result(np, name, arrays):
    """What the program gives for copies of `arrays`, as NumPy's array."""
    return numpy.array(PROGRAMS[name][0](np, *map(np.array, arrays)))
