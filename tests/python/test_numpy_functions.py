"""NumPy's functions beyond the standard: each line runs under both modules, and must agree."""

import operator
import warnings

import fusile
import numpy
import pytest
from support import assert_close, assert_same, counting

rng = numpy.random.default_rng(8)
OPERANDS = {
    "v": rng.normal(size=7),
    "w": rng.uniform(1, 2, size=7),
    "m": rng.normal(size=(3, 4)),
    "t": rng.normal(size=(2, 3, 4)),
    "s": rng.normal(size=(3, 3)),
    "f": rng.normal(size=7).astype("float32"),
    "z": rng.normal(size=4) + 1j * rng.normal(size=4),
    "i": numpy.array([3, -1, 4, 1, -5, 9, 4]),
    "k": numpy.arange(12, dtype="int8").reshape(3, 4),
    "n": numpy.array([[1, numpy.nan, 3, 2], [numpy.nan] * 4, [-2, 5, 0.5, 7]]),
    "e": numpy.array([0.0, -0.0, numpy.inf, -numpy.inf, numpy.nan, -8.0, 27.0]),
}

# The last expression of a line is its result. These give NumPy's very bits.
EXACT = """
np.array([1, 2], ndmin=3), np.asarray(a=[1], dtype=float, order=None), np.copy(m.T).strides
np.ascontiguousarray(m.T).strides, np.asfortranarray(m).strides, np.identity(2, int)
np.zeros_like(a=k, shape=(2,)), np.full_like(m, 2, shape=3), np.eye(N=2, M=3, order='F').strides
np.arange(stop=3), np.arange(start=1, stop=4), np.linspace(0, 1, 5, retstep=True)
np.linspace([0, 1], [2, 5], 3, axis=1), np.linspace(0, 5, 3, dtype=int), np.eye(2, k=2**63)
np.meshgrid(v, i, [1, 2]), np.meshgrid(v, i, indexing='ij', sparse=True), np.meshgrid(v)
np.indices((2, 3)), np.fromfunction(lambda a, b: a - b, (2, 3))
np.mgrid[:2, 0:1:3j], np.ogrid[1:3, :2], np.mgrid[1:6:2], m[np.ix_([0, 2], k[0] > 1)]
np.r_[1:4, 0, i], np.r_[f, 0.5], np.c_[v, i], np.r_['0,2', v, w], np.r_['1,2,0', v, w], m[np.s_[1:]]
np.shape([[1, 2]]), np.ndim(3), np.size(m, 1), np.isscalar(v[0]), np.isscalar(v), np.iterable(v[0])
np.iscomplexobj(z), np.isrealobj([1]), np.broadcast_shapes((2, 1), 3), np.broadcast_shapes()
np.reshape(m, (2, 6), order='F'), m.T.reshape(6, 2, order='A'), m.ravel('F'), m.T.flatten('K')
np.transpose(t), np.transpose(t, (1, 0, 2)), np.swapaxes(t, 0, 1), np.rollaxis(t, 2, 1)
[np.rot90(t, k, (2, 1)) for k in range(-1, 4)], np.fliplr(m), np.flipud(m), np.flip(m=m)
np.atleast_1d(1), np.atleast_2d(v, 2), np.atleast_3d(v, m, 1)
np.shares_memory(v[::2], v[1::2]), np.shares_memory(m.T[1], m[2]), np.may_share_memory(v, w)
np.hstack([v, 1]), np.hstack([m, m]), np.vstack([v, i]), np.dstack([m, k]), np.column_stack([v, i])
np.concatenate([v, i], dtype='float32'), np.stack(arrays=[v, w], axis=1), np.unstack(m, axis=1)
np.block([[s, m], [v]]), np.block([1, v])
np.split(v, [2, 5]), np.array_split(v, 3), np.hsplit(m, 2), np.vsplit(m, 3), np.dsplit(t, 2)
np.tile(v, 2), np.tile(m, (2, 1, 2)), np.tile(m, 0), np.resize(v, (3, 4)), np.append(v, [1, 2])
np.insert(v, 2, 9), np.insert(m, 1, [7, 8, 9], axis=1), np.insert(i, [5, 1, 1], [7, 8, 9])
np.delete(v, -1), np.delete(m, [0, 2], 1), np.delete(v, np.s_[::2]), np.trim_zeros(i * (i == 1))
np.take(v, [-9, 9], mode='wrap'), v.take([-9, 9], mode='clip'), np.choose(i % 2, [v, w])
np.compress([0, 1, 1], m, 0), np.extract(i > 1, v), np.argwhere(m > 0), np.where(m > 0)
np.unravel_index([5, 7], (3, 4)), np.unravel_index(m.argmax(), m.shape, 'F')
np.ravel_multi_index(([1, 2], [3, 5]), (3, 4), mode='clip'), list(np.ndindex(2, 1))
np.put(v, [0, 2], [8]); np.putmask(w, i > 1, [1, 2]); np.place(f, i > 1, [1, 2]); v, w, f
np.copyto(m, 2, where=m > 0); np.fill_diagonal(s, [1, 2]); m, s
m[i[:0] > 0] = 1; m, m[k[:, :0] > 0], m[i[:0] > 0].sum(0), t[:, i[:0] > 0]
np.lexsort((v, i)), np.partition(v, 3)[3], v[np.argpartition(v, -2)[-2]], np.sort(a=v)
np.digitize(v, [-1, 0, 1]), np.digitize(i, [4, 1, 0], right=True)
np.isin(k, [1, 5]), np.isin(i, k, invert=True), np.isin(e, np.tile(e, 5)), np.isin(i, [])
x = np.tile(k, 3); np.isin(i * 25, x * -25), np.isin(k, x * i[1] << 40), np.isin(i[1], x - 1)
x = np.arange(40) + (2**63 - 40); np.isin(x + 3, x), np.isin(-x, x), np.isin(k.astype('u8'), x % 9)
np.union1d(i, k), np.intersect1d(i, k), np.setdiff1d(i, k), np.setxor1d(i, k), np.unique(i, axis=0)
np.diag(v, 1), np.diag(i, -2), np.diag(m, 1), np.diagflat(k), np.trace(k), k.trace(1)
np.tril(t, 1), np.triu(k, -1), np.triu(v), np.tri(2, 3)
np.tril_indices(3), np.triu_indices(3, 1, 4)
np.kron(k, [1, 2]), np.cross(s, s[0]), np.cross(s, s.T, axis=0), np.vander(i, 3), np.inner(k, k)
np.diff(m, 2), np.diff(i > 1), np.diff(m, axis=0, prepend=0), np.diff(v, 9), np.ediff1d(k, 1, [2])
np.gradient(m), np.gradient(i, 0.5), np.gradient(f), np.polyval(i, v), np.polyval([1, 2], 3)
np.interp([-9, 0, 0.3, 3, 9, np.nan], np.arange(7) / 2, v), np.interp(0.5, [0, 1], z[:2])
np.interp(i, [0, 4], [1, 2], -1, 9), np.interp(v, [1], [2]), np.interp(i, [1, 5], [1, 2], period=3)
[np.convolve(i, i[:n], mode) for n in (1, 4) for mode in ('full', 'same', 'valid')]
[np.correlate(i[:n], i[:4], mode) for n in (2, 3, 7) for mode in ('full', 'same', 'valid')]
np.convolve(np.arange(90) % 7, np.arange(40), 'same'), np.convolve(i > 1, i < 4)
np.median(v), np.median(k, 1), np.median(t, (0, 2), keepdims=True), np.median(n, 1)
np.median(e[2:3])
np.quantile(m, [[0, 0.3], [0.8, 1]], 0), np.percentile(i, 25), np.quantile(f, 0.5)
[np.quantile(i, [0.25, 0.9], method=x) for x in ('lower', 'higher', 'nearest', 'midpoint')]
np.nanmedian(n, 1), np.nanpercentile(n, [10, 50], axis=1), np.ptp(k, 0), np.count_nonzero(k, 0)
np.nanmin(n, 1), np.nanmax(n), np.nanargmax(n, 0), np.nansum(n, 1), np.nanprod(n), np.nancumsum(n)
np.sum(k, 1, None, None, True), k.sum(where=k > 3, initial=2), np.prod(a=i, initial=2)
np.max(m, 1, where=m < 0, initial=-9), np.min(m[:0], 0, initial=1), np.all(k, where=k > 0)
np.nanmax(n, 1, initial=np.nan), np.nanmin(n, 1, where=k > 1, initial=4), np.nanmin(n + 0j, 0)
np.nansum(n, 0, 'f', initial=1), np.nancumprod(n, 1), np.nanargmin(e), np.nanmax(i), np.nanvar(n[1])
np.sum(k, 1, where=[True, False, True, True]), np.mean(k, 0, where=k[:, :1] > 0)
x = n[k > 1]; np.nansum(x), np.nanmax(x), np.ptp(i[i > 0]), np.max(v[v > 9], initial=0)
x = n[k > 1]; np.nanmean(x), np.any(e, where=False), np.min(z, where=i[:4] > 1, initial=9)
np.var(k, 1, mean=np.full((3, 1), 0.5)), np.nanvar(n, 0, ddof=2), np.polyval(k, i[:4])
np.setxor1d(i[:0], i[:0]), np.setxor1d(i[:1], i[:0]), np.intersect1d(i[:0], k), np.digitize(v, [])
np.diag(v[:0], 1), np.kron(2, k), np.kron(t, m), np.trapezoid(v[:0]), np.vander(i, 0)
k.sum(0, out=m[0]), np.cumsum(i, out=v), np.clip(w, a_min=1.2, a_max=1.5, out=w), m, v, w
np.dot(k, k.T, out=np.empty((3, 3), 'int8')), np.argmax(m, 0, np.zeros(4, int))
np.add(v, 1, out=v) is v, np.multiply(i, 2, w), np.negative(1.0, out=(f,)), v, w, f
np.divide(v, i, out=np.ones(7), where=i > 1), np.add(k, 100, dtype='int32')
np.sqrt(i * i, dtype='f')
np.subtract.outer(v, m), np.add.reduce(k), np.maximum.reduce(m, None), np.multiply.accumulate(i)
np.bitwise_xor.reduce(k, (0, 1)), np.logical_or.accumulate(i < 0), np.fmax.accumulate(n, 1)
np.maximum.at(v, [0, 0, 1], [9, 5, -9]); np.minimum.at(m, ([0, 0], 1), [-9, -5]); v, m
np.subtract.at(i, [0, 0], 2); i, np.logical_and.accumulate(k - 5, 1)
np.fmod(e, 5), np.fmod(i, -3), np.fmod(-7.5, 2), np.fmax(e, 1), np.fmin(1, e)
np.heaviside(e, 0.5), np.cbrt(e[:6])
np.exp2(i), np.fabs(k), np.rint(v), np.deg2rad(v), np.degrees(v), np.modf(e), np.fix(v)
np.round(v, 2), np.around(i * 7, -1), z.round(1), np.round(2.567, 1), np.divmod(i, 3), np.mod(i, 2)
np.nan_to_num(e), np.nan_to_num(e, nan=1, posinf=2), np.isposinf(e), np.isneginf(e), np.isreal(z)
np.isclose(e, e), np.isclose(e, e[::-1], equal_nan=True), np.isclose(f, 1, atol=1), np.isclose(1, 1)
np.allclose(v, v + 1e-9), np.allclose(i, v), np.array_equal(e, e, True), np.array_equiv(v, [v, v])
np.select([v > 1, v < 0], [v, i], 7), np.piecewise(v, [v < 0], [lambda x: -x, 1])
np.lib.stride_tricks.sliding_window_view(m, (2, 3)).max((2, 3))
x = np.lib.stride_tricks.sliding_window_view(v, 3); v[2] = 9; x, x.strides, x.flags.writeable
np.lib.stride_tricks.as_strided(v, (3, 2, 2), (16, 0, 8), writeable=False)
m.flat[::5] = 0; s.T.flat[[1, 2]] = [7, 8]; m, s, list(v.flat), m.T.flat[3], k.item(5), k.item(1, 2)
m.T.flags.f_contiguous, m.T.flags['C_CONTIGUOUS'], m.T.tobytes(), m[1:].base.size, z.conjugate()
v.view()[0] = 1; v, i.astype(float, casting='safe')
v.dtype.type(1) + v[0], np.float32()
np.issubdtype(f.dtype, np.floating), np.issubdtype(int, np.inexact), np.issubdtype('i1', np.int8)
isinstance(v[0], np.float64), isinstance(i[0], np.integer), isinstance(v, np.floating)
np.dtype('f4') == f.dtype, isinstance(v.dtype, np.dtype), np.dtype(int).str, np.finfo('f').nmant
list(reversed(i)), v[0].is_integer(), v[0].__trunc__(), np.float32('1.5'), str(np.int8 | None)
float(round(np.float64(2.675), 2)), round(np.float32(2.675), 2), round(v[0]), int(round(i[5], -1))
x = np.ndarray(shape=(2, 3), dtype=int, order='F'); x[:] = 1; x, x.strides, np.ndarray(2).dtype.name
k.flat == 3, 3 < k.T.flat, np.real(1j), np.imag(2), np.binary_repr(i[0], 4), np.long(1), np.ulong(1)
np.histogram2d(v, w, (2, 3)), np.histogram2d(i, i, [0, 3.0, 4], weights=i)
np.linspace(f[0], f[1], 9), np.linspace(f[:2], 0.1, 5, False), np.linspace(z[0], 2, 4, retstep=True)
np.mgrid[0.1:0.7:0.1, 1:2:4j], np.mgrid[0.1:0.7:7j], np.r_[0:1:3j], np.ix_([], i[:0])
np.gradient(n[0], np.arange(4)), np.gradient(e, w.cumsum(), edge_order=2), np.unwrap(e[1::-1])
np.interp(0.5, [0, np.nan], [1, 2]), np.interp(e, [1], [2]), np.interp(0.5, [0, 1], [1j, np.inf])
np.interp(f[:2], [-3, 3], [1, 2], left=f[0]), np.interp(np.float32(0.1), [0.1, 1], [1, 2], -1)
[np.convolve(e[::-1], e[2:n], mode) for n in (3, 6) for mode in ('full', 'same')]
np.correlate(np.r_[np.inf, np.ones(39)], np.r_[np.ones(36), np.inf], 'full')
np.quantile(k, [0, 1]), np.quantile(e[:3], 0.5), np.quantile(f, w[0] / 2).dtype.name
np.median(np.float16([6e4, 6e4])), np.quantile([1e308, 1.5e308], 0.5, method='midpoint')
np.histogram(f, 3, (v.min(), 2)), np.histogram(v, 3, (f.min(), f.max())), np.histogram2d(f, v, 2)
np.cumulative_sum(e[1:2], include_initial=True), np.sum(f, dtype='f', out=np.zeros(())).shape
np.choose(i % 2, [f, 1.5]), (i % 2).choose(v, w), np.concatenate([f, 0.5], None), np.append(f, 0.5)
np.intersect1d(i, k, return_indices=True), np.setxor1d(e, e[:5]), v.clip(0), np.clip(v, max=0)
np.einsum(k, [0, 1], k, [2, 1], [2, 0]), np.einsum('ij,kj', k, k, order='F').strides, v.reshape(-2)
np.einsum('ii->i', s)[:] = 7; np.einsum('...i->i...', t)[0] = 1; s, t
np.broadcast_arrays(v, [v])[0][0, 1] = 5; v, np.broadcast_arrays(1, 2)
np.may_share_memory(v[:2], v[2:]), np.may_share_memory(v[::2], v[1::2]), np.shares_memory(v[0], v)
np.shares_memory(z.real, z.imag), np.shares_memory(z.imag, z), np.shares_memory(t.T[1], t[:, 2])
[x.strides for x in (np.diff(m.T), np.gradient(m.T, axis=1), np.isclose(m.T, 1), np.fft.fft(m.T))]
[x.strides for x in (np.delete(m.T, 1, 0), np.insert(m.T, [0, 1], 2, 0), np.argwhere(k))]
np.ones_like(t.transpose(1, 0, 2), shape=(4, 5, 6)).strides, np.ones_like(m.T, shape=(2, 3)).strides
x = m.T.flat; next(x), next(x), x.index, x.coords, len(list(x)), x[2:9:3], x.index, x.copy()
m.T.flat[[[-1, 4]]], m.flat[k.ravel() > 8], m.flat[...], m.flat[i[0]], k.T.item(-2)
m.T.flat[1:8:2] = [1, 2, 3]; s.flat = [4, 5]; t.flat[t.ravel() > 0] = 0; m, s, t
x = np.ones(2, 'f'); np.piecewise(x, [x > 1], [np.max, 3]), np.pad(m, 1, constant_values=(0, -0.0))
np.can_cast(v.dtype, 'f', 'same_kind'), np.can_cast('i1', 'u8', 'same_kind'), np.intp == np.int64
"""

# These sum in another order, or call functions whose last bits are the platform's.
CLOSE = """
np.logspace(0, 2, 5), np.geomspace(-1, -1000, 4), np.hanning(5), np.hamming(4), np.bartlett(4)
np.cbrt(v), np.exp2(f), np.sinc(i / 2), np.angle(z), np.angle(v, True), np.float_power(i, 2)
np.logaddexp2(v, w), np.logaddexp.reduce(m, 1), np.unwrap(i * 2.0), np.arctan2(v, 1), np.power(w, i)
np.mean(m, 1, where=k > 0), np.std(m, 0, None, None, 1), np.var(z, where=z.real > -9)
np.nanmean(n, 1), np.nanstd(n, 1, ddof=1), np.nanvar(n), np.nanmean(i), np.nanmean(f)
np.average(i), np.average(m, 0, w[:3], returned=True), np.average(v, weights=i)
np.cov(m), np.cov(v, w), np.cov(m, rowvar=False, bias=True), np.cov(v), np.cov(z, z * z)
np.cov(m, fweights=[1, 2, 1, 3], aweights=w[:4]), np.corrcoef(m), np.corrcoef(v, i)
np.cov(np.outer(v, z) + z), np.cov(t.reshape(6, 4), aweights=w[:4])
np.gradient(v, w.cumsum()), np.gradient(m, 2, w[:4].cumsum(), edge_order=2)
np.trapezoid(v), np.trapezoid(m, w[:3], axis=0), np.trapezoid(m, dx=0.1), np.vdot(z, z * 1j)
np.histogram2d(v, w, 2, [[-1, 1], [1, 2]], True), np.histogram(i, density=1)
np.convolve(v, w), np.correlate(z[:2], z, 'full'), np.matvec(m, z), np.vecmat(z[:3], m)
"""

MISTAKES = """
np.add(v, 1, out=i)
np.add(v, 1, out=m)
np.sum(m, 0, out=v)
np.max(v, where=v > 0)
np.sum(v, colour=1)
np.subtract(v > 0, v < 0)
np.where(v, 1)
np.fabs(z)
round(v, 1)
np.median(m, 2)
np.quantile(v, 2)
np.split(v, 2)
np.insert(v, 8, 0)
np.delete(v, [7])
np.unravel_index(12, (3, 4))
np.convolve([], v)
np.interp(v, v, m)
np.partition(v, 7)
np.digitize(v, i)
np.nanargmin(n, 1)
np.average(v, weights=0 * v)
np.copyto(i, v)
np.choose(i, [v, w])
np.gradient(v[:1])
np.lib.stride_tricks.sliding_window_view(v, 8)
np.lib.stride_tricks.sliding_window_view(v, 2).fill(0)
v.astype(int, casting='safe')
np.no_such_function
np.arange(start=3)
np.hstack(x for x in (v, w))
np.stack(x for x in (v, w))
np.vsplit(v, 7)
np.reshape(v, (True, -1))
np.cumsum(v, out=np.zeros(3))
"""


def run(line, np, convert, fallback="error"):
    scope = {"np": np} | {name: convert(value) for name, value in OPERANDS.items()}
    steps, _, result = line.rpartition("; ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter(fallback, fusile.FallbackWarning)
        fusile._fallback._announced.clear()
        exec(steps, scope)
        return eval(result, scope)


def compare(got, want, check):
    if isinstance(want, list | tuple):
        assert type(got) is type(want)
        for pair in zip(got, want, strict=True):
            compare(*pair, check)
    elif isinstance(want, numpy.ndarray | numpy.generic):
        scalar = type(want) if got.device == "cpu" else fusile.Array
        assert type(got) is (fusile.ndarray if isinstance(want, numpy.ndarray) else scalar)
        check(got, want)
    else:
        assert type(got) is type(want) and got == want


def agree(line, check):
    compare(run(line, fusile, fusile.array), run(line, numpy, numpy.array), check)


@pytest.mark.parametrize("line", EXACT.strip().splitlines())
def test_the_same_bits(line):
    agree(line, assert_same)


@pytest.mark.parametrize("line", CLOSE.strip().splitlines())
def test_the_same_but_for_rounding(line):
    def check(got, want):
        assert_close(got, want, 8, scale=numpy.nanmax(numpy.abs(want)))

    agree(line, check)


@pytest.mark.parametrize("kth", [5, (0, 2), -6])
@pytest.mark.parametrize("nans", [0, 3, 9])
def test_a_partition_near_an_end(kth, nans):
    x = numpy.random.default_rng(nans).normal(size=2**15).astype("float32")
    x[[1, 900, -2, -900]] = -9, -numpy.inf, 9, numpy.inf
    x[7 : 7 + nans] = numpy.nan
    order = numpy.asarray(fusile.argpartition(x, kth))
    assert_same(numpy.sort(order), numpy.arange(x.size))
    assert_same(fusile.partition(x, kth), x[order])
    for rank in numpy.atleast_1d(kth):
        assert_same(numpy.sort(x[order][:rank]), numpy.sort(x)[:rank])
        assert_same(x[order][rank], numpy.sort(x)[rank])


@pytest.mark.parametrize(("kth", "axis"), [(2, 1), (-3, 1), (7, None), (-1, 0)])
@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_many_lines_are_partitioned_near_an_end(kth, axis, dtype):
    x = numpy.random.default_rng(0).integers(-999, 999, (5, 1000, 7)).astype(dtype)
    if dtype == "float32":
        x[1, 5, 2], x[3, :4, 0], x[4, :, 6] = numpy.nan, numpy.nan, numpy.nan
    order = numpy.asarray(fusile.argpartition(x, kth, axis))
    assert (numpy.diff(numpy.sort(order, axis), axis=axis or 0) == 1).all()
    want = numpy.sort(x, axis)
    for got in [numpy.take_along_axis(x, order, axis), fusile.partition(x, kth, axis)]:
        parts = numpy.split(numpy.asarray(got), [kth, kth + 1 or len(x)], axis or 0)
        assert_same(numpy.concatenate([numpy.sort(p, axis) for p in parts], axis or 0), want)


@pytest.mark.cpu
def test_polyfit():
    def check(got, want):
        assert_close(got, want, 64, scale=numpy.abs(want).max())

    agree("np.polyfit(i, v, 2), np.polyfit(v[:3], m, 1, w=w[:3])", check)


# Only NumPy gives these their meaning, so they need the CPU.
BY_NUMPY = """
k.view('uint8')
np.zeros(()).sum(0), np.ones(()).argmax(-1), np.ones(()).take(0, 0), np.arange(1j, 3 + 3j)
np.sum(v, out=np.zeros((), int)), np.choose(i % 2, [v, w], np.zeros(7, int)), np.roll(v, 2**70)
x = np.ones(1, 'f'); np.add.at(x, [0], np.array([1e-9 - 1])); x
x = np.lib.stride_tricks.sliding_window_view(v, 3, writeable=True); x[1, 1] = 9; v
np.lib.stride_tricks.as_strided(v[2:], (3,), (-8,))[1] = 9; v
np.mgrid[f[0] : f[0] + 2,], np.linalg.inv(s.astype('>f8')), np.linalg.qr(s, 'raw')[1]
"""


@pytest.mark.cpu
@pytest.mark.parametrize("line", BY_NUMPY.strip().splitlines())
def test_odd_calls_are_left_to_numpy(line):
    got = run(line, fusile, fusile.array, fallback="ignore")
    compare(got, run(line, numpy, numpy.array), assert_same)


@pytest.mark.cpu
@pytest.mark.parametrize("name", ["matrix_transpose", "linalg.matrix_transpose", "linalg.inv"])
def test_a_subclass_stays_numpys(name):
    square = numpy.array([[1.0, 2], [3, 4]]).view(numpy.matrix)
    got, want = (operator.attrgetter(name)(np)(square) for np in (fusile, numpy))
    assert type(got) is numpy.matrix
    assert_same(got, want)


def test_a_scan_refuses_the_out_that_would_crash_numpy():
    with pytest.raises(ValueError, match="have an axis"):
        fusile.cumsum(fusile.ones(3), out=fusile.zeros(()))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("np.mean(m[:0], 0)", "Mean of empty slice"),
        ("np.median(v[:0])", "Mean of empty slice"),
        ("np.nanmean(m[:0], 0)", "Mean of empty slice"),
        pytest.param("np.nanmax(n[1])", "All-NaN slice", marks=pytest.mark.cpu),
        pytest.param("np.nanvar(n[0], ddof=3)", "Degrees of freedom", marks=pytest.mark.cpu),
        ("m.std(0, ddof=3)", "Degrees of freedom"),
        ("np.cov(v[:1])", "Degrees of freedom"),
    ],
)
def test_too_few_elements_give_numpys_warning(line, words):
    with pytest.warns(RuntimeWarning, match=words) as caught:
        eval(line, {"np": fusile} | {name: fusile.array(x) for name, x in OPERANDS.items()})
    assert [warning.filename for warning in caught] == ["<string>"]


def test_scalars_give_no_warning_that_numpy_would_not():
    with numpy.errstate(all="warn"), warnings.catch_warnings(action="error"):
        got = fusile.sinc(0.0), fusile.cbrt(0.0), fusile.modf(numpy.inf)[0], fusile.fmod(5, -128)
        assert [*got, fusile.ptp(fusile.int8([127, -128]))] == [1, 0, 0, 5, -1]


@pytest.mark.parametrize(
    "question",
    [
        "np.shape(x) == (4096, 4096), np.shape([x, x])[0] == 2, np.ndim(x) == 2",
        "np.size(x, 1) == 4096, np.isrealobj(x), np.iterable(x), not np.isscalar(x)",
        "not np.isfortran(x), np.common_type(x) is np.float64, np.min_scalar_type(x) == float",
        "np.result_type(x, 1j) == complex, np.zeros_like(x).shape == x.shape",
        "np.shares_memory(x[1], x.T[2]), not np.shares_memory(x[::2], x[1::2])",
        "not np.may_share_memory(x[0], x[1]), not np.shares_memory(x, numpy.ones(2))",
    ],
)
def test_a_question_about_form_computes_nothing(question):
    x = fusile.sin(fusile.arange(4096.0**2)).reshape(4096, 4096)
    with counting() as growth:
        assert all(eval(question, {"np": fusile, "numpy": numpy, "x": x}))
    assert not any(vars(growth).values())


@pytest.mark.parametrize("line", MISTAKES.strip().splitlines())
def test_the_same_exception(line):
    with pytest.raises(Exception) as theirs:
        run(line, numpy, numpy.array)
    public = next(kind for kind in theirs.type.__mro__ if "._" not in kind.__module__)
    with pytest.raises(public):
        run(line, fusile, fusile.array)


@pytest.mark.cpu
@pytest.mark.parametrize(
    "line",
    [
        "np.r_[1:4, 0, i], np.block([1, v]), np.ediff1d(k, 1), np.take(v, [9], mode='wrap')",
        "k.sum(where=[True] * 4, initial=2), np.max(m, initial=9), np.add(k, 1, dtype=int)",
        "np.fmod(i, -3), np.heaviside(v, 0.5), np.isclose(v, 1), np.select([v > 0], [[1] * 7])",
    ],
)
def test_numbers_and_lists_go_to_the_device_of_the_arrays(line):
    got = run(line, fusile, lambda operand: fusile.array(operand, device="sim:sm_80"))
    assert {array.device for array in got} == {"sim:sm_80"}
    compare(got, run(line, numpy, numpy.array), assert_same)


@pytest.mark.parametrize(
    "line",
    [
        "x[1:-1] = windows(x, 3).sum(1); x",
        "x[:-4] = windows(x, 5)[:, ::-2].max(1); x",
        "g = x.reshape(29, 31); g[1:-1, 2:] = windows(g, (3, 3)).sum((2, 3)); g",
        "windows(x[::-1] * 2, 7)[::3].T.reshape(-1) + 1",
        "windows(x * 1.0, 6) @ np.ones((6, 5))",
        "np.sort(windows(np.roll(x, 3), 5))",
        "np.convolve(x, x[:70], 'same')",
    ],
)
def test_kernels_read_overlapping_windows(line):
    operand = "x = np.array([k * k % 97 for k in range(899)])"
    agree(f"{operand}; windows = np.lib.stride_tricks.sliding_window_view; {line}", assert_same)
