"""One-line uses of other libraries give the same whether `np` is NumPy or Fusile."""

# A use is a line, however long.
# ruff: noqa: E501

import datetime
import decimal
import fractions
import io
import json
import pickle
import random
import sqlite3
import statistics
import struct

import dask.array as da
import fusile
import h5py
import netCDF4
import numpy
import pandas as pd
import pytest
import scipy
import xarray as xr
from matplotlib.figure import Figure
from PIL import Image
from sklearn import cluster, linear_model, metrics, model_selection, preprocessing

pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore")]

SET_UP = """
v, w = np.array([3.0, 1, 4, 1.5, 9, 2]), np.linspace(1, 2, 6)
t, i, gaps = np.arange(6.0), np.array([2, 0, 1]), np.array([1.0, np.nan, 3, 4, np.nan, 6])
m = np.arange(12.0).reshape(4, 3) ** 2 % 7
a = np.eye(3) * 4 + 1
image = (np.arange(48).reshape(4, 4, 3) * 5).astype(np.uint8)
frame = pd.DataFrame({"v": v, "w": w, "key": np.arange(6) % 2})
column = pd.Series(v)
labelled = xr.DataArray(m, {"y": np.arange(4.0), "x": np.arange(3.0)}, ["y", "x"])
"""

PYTHON = """
json.dumps([v.mean(), v[0], round(v.std(), 2)])
sqlite3.connect(":memory:").execute("select typeof(?)", [v.mean()]).fetchone()
[isinstance(x, float) for x in (v.sum(), v[1], v @ w, np.linalg.norm(v), np.sqrt(2))]
statistics.mean(v)
fractions.Fraction(v.max())
decimal.Decimal(2) * np.prod([2, 3])
datetime.timedelta(seconds=v.sum()).seconds
struct.pack("3d", *v[:3])
{i[0]: 1, v[0]: 2}[2]
pickle.loads(pickle.dumps(v.sum()))
random.Random(0).choice(v)
"%d %.1f" % (i[0], v[0])
[0] * i[0]
bytes(image[0, 0])
v * fractions.Fraction(1, 2)
v == "text"
v + range(6)
np.datetime64("2020-01-01") + i
numpy.ma.masked_array(v, v > 3).__imul__(2).sum()
numpy.ma.masked_invalid(gaps).mean()
np.ma.masked_where(v > 3, v).filled(0)
v.view(numpy.ma.MaskedArray).mean()
numpy.matrix(a) * a
a * numpy.matrix(a)
np.polynomial.Polynomial.fit(t, v, 2).coef
np.vectorize(max)(v, w)
np.rec.fromarrays([v, w], names="v,w").v
numpy.random.default_rng(0).permutation(m)
numpy.random.default_rng(0).shuffle(m) or m
numpy.random.RandomState(0).shuffle(m) or m
numpy.random.default_rng(0).shuffle(m, 1) or m
"""

SCIPY = """
scipy.optimize.least_squares(lambda p: p - 1, np.zeros(3), jac=lambda p: np.eye(3)).x
scipy.optimize.minimize(lambda p: np.sum((p - 1) ** 2), np.zeros(3), jac=lambda p: 2 * (p - 1)).x
scipy.optimize.minimize(lambda p: np.sum((p - 1) ** 2), np.zeros(2), method="L-BFGS-B").x.round(4)
scipy.optimize.minimize(lambda p: np.sum((p - 1) ** 2), np.zeros(2), method="SLSQP").x.round(4)
scipy.optimize.curve_fit(lambda x, p, q: p * np.exp(q * x), t, w)[0].round(4)
scipy.optimize.fsolve(lambda x: np.cos(x) - x, np.ones(1))
scipy.optimize.brentq(np.cos, v[1], v[0])
scipy.optimize.linprog(np.ones(2), -np.eye(2), -np.ones(2)).x
scipy.optimize.linear_sum_assignment(m)
scipy.optimize.nnls(m, v[:4])
scipy.integrate.solve_ivp(lambda _, y: -y * np.ones(2), [0, 1], np.ones(2), t_eval=w - 1).y
scipy.integrate.solve_ivp(lambda _, y: np.array([y[1], -y[0]]), [0, 1], np.ones(2), "BDF").y
scipy.integrate.odeint(lambda y, _: np.array([y[1], -y[0]]), np.ones(2), t)
scipy.integrate.quad(np.sin, 0, np.pi)[0]
scipy.integrate.simpson(v, x=t)
scipy.integrate.cumulative_trapezoid(v, t)
scipy.interpolate.CubicSpline(t, v)(w)
scipy.interpolate.interp1d(t, v, "cubic")(w)
scipy.interpolate.make_interp_spline(t, v)(w)
scipy.interpolate.splev(w, scipy.interpolate.splrep(t, v))
scipy.interpolate.griddata(m[:, :2], v[:4], m[:1, :2], "nearest")
scipy.interpolate.RegularGridInterpolator((t[:4], t[:3]), m)(np.array([[0.5, 0.5]]))
scipy.linalg.solve(a, v[:3])
(b := v[:3].copy(), backup := b.copy(), scipy.linalg.solve(a, b, overwrite_b=True), backup)[2:]
scipy.linalg.expm(a / 9)
scipy.linalg.lu(a)
scipy.linalg.eigh(a)[0]
scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), v[:3])
scipy.linalg.solve_banded((1, 1), a + 1, v[:3])
scipy.linalg.block_diag(a, m)
scipy.linalg.toeplitz(v)
scipy.sparse.diags(v).sum()
scipy.sparse.diags([v, w[:5]], [0, 1]).toarray()
(scipy.sparse.eye(3, format="csr") * np.sqrt(0.25)).toarray()
(np.sqrt(0.25) * scipy.sparse.eye(3)).toarray()
scipy.sparse.csr_array(a) @ v[:3]
v[:3] @ scipy.sparse.csr_array(a)
scipy.sparse.csr_array(a) * a
a + scipy.sparse.csr_array(a)
scipy.sparse.coo_array((v[:3], (i, i))).toarray()
scipy.sparse.csr_array(a)[i][:, v[:3] > 2].toarray()
scipy.sparse.linalg.spsolve(scipy.sparse.csr_array((v[:4], np.array([1, 0, 1, 0]), np.array([0, 2, 4]))), w[:2])
scipy.sparse.linalg.cg(scipy.sparse.csr_array(a), v[:3])
scipy.sparse.linalg.gmres(scipy.sparse.linalg.LinearOperator((3, 3), lambda x: a @ x), v[:3])
scipy.sparse.csgraph.shortest_path(a)
scipy.ndimage.uniform_filter(v, 3, output=w).tolist() + w.tolist()
scipy.ndimage.gaussian_filter(m, 1)
scipy.ndimage.label(m > 1)
scipy.ndimage.map_coordinates(m, np.ones((2, 1)) / 2)
scipy.ndimage.zoom(m, 2)
scipy.ndimage.distance_transform_edt(m > 1)
scipy.signal.convolve2d(m, a)
scipy.signal.fftconvolve(v, w)
scipy.signal.lfilter(w, v, t)
scipy.signal.filtfilt(*scipy.signal.butter(2, 0.3), np.sin(np.arange(40)))
scipy.signal.find_peaks(v)[0]
scipy.signal.welch(v, nperseg=4)
scipy.signal.savgol_filter(v, 5, 2)
scipy.fft.rfft(v)
scipy.fft.dctn(m)
scipy.special.erf(v)
scipy.special.gamma(v, out=w) is w
scipy.special.logsumexp(v)
scipy.special.comb(i + 3, 2)
tuple(scipy.stats.pearsonr(v, w))
tuple(scipy.stats.spearmanr(v, w))
tuple(scipy.stats.linregress(t, v))
tuple(scipy.stats.ttest_ind(v, w))
scipy.stats.norm(v.mean(), v.std()).pdf(t)
scipy.stats.norm.fit(v)
scipy.stats.rankdata(v)
scipy.stats.gaussian_kde(v)(t)
scipy.stats.zscore(gaps, nan_policy="omit")
scipy.stats.binned_statistic(t, v, bins=2)[0]
scipy.spatial.KDTree(m).query(m[:2] + 0.1)
scipy.spatial.distance.cdist(m, m)
scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(m))
scipy.spatial.ConvexHull(np.column_stack([v, w])).volume
scipy.spatial.transform.Rotation.from_rotvec(v[:3]).apply(m)
scipy.cluster.hierarchy.linkage(m)
(file := io.BytesIO(), scipy.io.savemat(file, {"m": m, "s": v.sum()}), scipy.io.loadmat(file)["m"])[2]
"""

PANDAS = """
frame.iloc[np.arange(6) > 3]
frame[v > 2]
frame.loc[v > 2, "w"]
frame[np.isin(frame.v, [1, 2])]
frame.iloc[i]
frame.loc[i]
frame.take(i)
column[v > 2]
column[i]
column.iloc[np.argmax(column)]
column.iloc[v.argmax()]
column[i[0]]
pd.Series([gaps.mean(), v.mean()]).dropna()
pd.Series([gaps.mean(), v.mean()]).dtype
pd.Series(gaps).isna()
pd.Series(gaps).interpolate()
pd.isna(gaps)
pd.Series(v, index=t).loc[1:3]
pd.Series(v, copy=False).rolling(2).mean()
pd.DataFrame(m, columns=list("abc")).describe()
pd.DataFrame(m, index=np.arange(4) * 2).T
pd.DataFrame([v, w])
pd.DataFrame(m).corr()
pd.DataFrame(m) @ a
frame.assign(z=v * w, c=v.sum())
frame.assign(z=np.where(frame.v > 2, 1, 0))
frame.groupby("key").mean()
frame.groupby(np.arange(6) // 2).sum()
frame.groupby("key").v.agg(np.mean)
frame.groupby("key").v.transform(lambda x: x - np.mean(x))
frame.apply(np.sum)
frame.apply(np.sqrt)
frame.v.map(np.exp)
frame.sort_values("v")
frame.where(np.ones((6, 3), bool))
frame.merge(frame, on="key").shape
frame.pivot_table("v", "key")
frame.to_csv()
frame.to_json()
frame.set_index(t).index.dtype
frame.astype(np.float32).dtypes
frame.select_dtypes(np.floating).shape
frame.v.isin(v[:2])
frame.v.clip(w, w + 1)
frame.v.quantile(w[:2] - 1)
frame.v.where(v > 2, w)
frame.v.fillna(v.mean())
frame.reindex(i)
frame.drop(i)
frame.v + w
w + frame.v
w > frame.v
np.log(frame)
np.mean(frame.v)
np.column_stack([frame.v, frame.w])
np.corrcoef(frame.v, frame.w)
np.array(frame)
np.array(pd.Series([1, None], dtype="Int64"), float)
pd.cut(v, 3).codes
pd.cut(v, np.array([0, 3, 10])).codes
pd.qcut(v, 2).codes
pd.unique(i)
pd.factorize(i)
pd.Index(i).get_indexer(i[::-1])
pd.MultiIndex.from_arrays([i, i]).tolist()
pd.Categorical(i).codes
pd.crosstab(i, i)
pd.get_dummies(i)
pd.to_numeric(v)
pd.to_datetime(i, unit="D").day
pd.to_timedelta(v, unit="s").seconds
pd.concat([column, pd.Series(w)])
pd.array(i).sum()
pd.Series(v, index=t).sort_index().reindex(w, method="nearest")
pd.Series(v, index=i.repeat(2)).groupby(level=0).max()
pd.Series(v).rank()
pd.Series(v).nlargest(2)
pd.Series(v).value_counts()
pd.Series(v).duplicated()
pd.Series(v).ewm(2).mean()
pd.Series(v).astype(str)
pd.Series(v).map({3: 1})
pd.Series(gaps).ffill()
pd.DataFrame(m, t[:4], t[:3]).loc[1:, 1:]
pd.DataFrame(m).sort_values(0).drop_duplicates().interpolate()
pd.DataFrame(m, copy=False).stack().unstack()
pd.DataFrame(m) * m
pd.DataFrame(m) - v[:3]
pd.DataFrame(m)[m > 1]
pd.DataFrame(m).iloc[v[:4] > 2, v[:3] > 2]
pd.DataFrame({"i": i}).merge(pd.DataFrame({"i": i, "v": v[:3]})).set_index("i").loc[1]
pd.DataFrame({"i": i, "v": v[:3]}, copy=False).set_index("i").loc[1]
frame.assign(z=t).set_index("z").loc[2]
frame.assign(z=gaps).interpolate()
(frame * w[:3]).interpolate()
(frame.v * gaps).interpolate()
(frame.v > w).value_counts()
frame.loc.__setitem__((v > 2, "w"), t[v > 2]) or frame
frame.iloc.__setitem__(v > 2, 0) or frame
frame.__setitem__(["p", "q"], np.ones((6, 2))) or frame
frame.set_axis(t).loc[2:]
frame.insert(0, "z", t) or frame.merge(frame, on="z").shape
frame.sample(2, weights=v, random_state=0)
frame.v.searchsorted(w)
frame.mask(np.eye(6, 3, dtype=bool))
"""

XARRAY = """
labelled.sel(x=slice(t[1], t[2]))
labelled.sel(x=t[:2])
labelled.sel(x=1.2, method="nearest")
labelled.isel(x=i)
labelled.isel(x=labelled.argmax("x"))
labelled.isel(y=v[:4] > 2)
labelled.idxmax("x")
labelled.interp(x=w - 1)
labelled.where(labelled > 1, drop=True)
labelled.weighted(xr.DataArray(w[:3], dims="x")).mean("x")
labelled.differentiate("x")
labelled.integrate("y")
labelled.coarsen(y=2).mean()
labelled.groupby_bins("y", np.array([-1, 1, 4])).sum().values
labelled.polyfit("y", 1).polyfit_coefficients
labelled.sortby("x", ascending=False)
labelled.stack(z=("y", "x")).unstack()
labelled.cumsum("x").pad(x=1).fillna(0)
labelled.dot(labelled)
labelled.mean().item()
labelled.to_dataframe("m")
labelled.chunk(y=2).sum().compute()
xr.concat([labelled, labelled], "y")
xr.where(labelled > 1, m, 0)
m * labelled
np.exp(labelled)
np.mean(labelled)
xr.load_dataarray(labelled.assign_attrs(dt=np.sqrt(2.0)).to_netcdf(path) or path).attrs["dt"]
"""

OTHERS = """
(da.ones(6) * v).compute()
(v * da.ones(6)).compute()
da.from_array(m, 2).sum(0).compute()
da.arange(6)[i].compute()
da.arange(6)[v > 2].compute()
da.concatenate([da.ones(2), v]).compute()
np.concatenate([v, da.ones(2)]).compute()
da.ones(6, chunks=2).map_blocks(np.sqrt).compute()
Image.fromarray(image).rotate(90).tobytes()
Image.fromarray(image[::2, :, 0]).tobytes()
Image.fromarray(m.astype(np.float32)).size
np.asarray(Image.fromarray(image).convert("L"))
np.array(Image.fromarray(image))
h5py.File(path, "w").create_dataset("m", data=m)[...]
(d := h5py.File(path, "w").create_dataset("v", data=v), d[numpy.asarray(v > 2)], d[i[0]], np.sum(d))[1:]
(d := h5py.File(path, "w").create_dataset("v", (6,), np.float32), d.__setitem__(..., v), d[:])[2]
(d := h5py.File(path, "w").attrs, d.update(s=v.sum(), v=v), d["s"], d["v"])[2:]
(d := netCDF4.Dataset(path, "w"), d.createDimension("x", 6), x := d.createVariable("v", v.dtype, "x"), exec("x[:] = v"), x[:])[4]
axes.hist(v, np.linspace(0, 10, 4))[0]
axes.bar(t, v)[1].get_height()
axes.errorbar(t, v, w)[0].get_ydata()
axes.fill_between(t, v, w, where=v > 1).get_paths()[0].vertices
axes.pcolormesh(t[:3], t[:4], m).get_array()
axes.quiver(m, m).U
axes.streamplot(t[:3], t[:4], m + 1, m, density=0.2).lines.get_segments()[0]
axes.tricontourf(v, w, t).levels
axes.hexbin(v, w, gridsize=2).get_array()
axes.violinplot(m)["cmaxes"].get_segments()
axes.pie(v)[0][0].theta2
axes.set_xticks(t) and axes.get_xticks()
(axes.plot(t, gaps), axes.imshow(image), axes.scatter(v, w, t, v), axes.figure.savefig(io.BytesIO(), dpi=20))[3]
linear_model.LinearRegression().fit(m, v[:4]).predict(m)
cluster.KMeans(2, random_state=0).fit(m).labels_
preprocessing.StandardScaler().fit_transform(m)
model_selection.train_test_split(m, v[:4], random_state=0)
metrics.confusion_matrix(i, i)
"""

USES = [
    line for text in (PYTHON, SCIPY, PANDAS, XARRAY, OTHERS) for line in text.split("\n") if line
]


def plain(result):
    """`result` in a form that NumPy's assertions can compare."""
    if isinstance(result, list | tuple):
        return [plain(item) for item in result]
    if scipy.sparse.issparse(result):
        return result.toarray()
    if isinstance(result, pd.Series | pd.DataFrame):
        return [result.index.tolist(), result.to_numpy()]
    return numpy.ma.filled(result, 0) if hasattr(result, "__array__") else result


def assert_alike(got, want):
    if isinstance(want, list):
        for pair in zip(got, want, strict=True):
            assert_alike(*pair)
    elif numpy.asarray(want).dtype.kind in "fc":
        numpy.testing.assert_allclose(numpy.array(got), want, 1e-6, 1e-9, strict=True)
    else:
        numpy.testing.assert_array_equal(numpy.array(got), want, strict=True)


@pytest.mark.parametrize("use", USES)
def test_a_use_gives_what_it_gives_with_numpy(use, tmp_path):
    def result(np):
        names = [
            datetime,
            decimal,
            fractions,
            io,
            json,
            pickle,
            random,
            sqlite3,
            statistics,
            struct,
        ]
        names += [h5py, netCDF4, numpy, scipy, Image]
        names += [cluster, linear_model, metrics, model_selection, preprocessing]
        scope = {module.__name__.rpartition(".")[2]: module for module in names}
        scope |= {"np": np, "da": da, "pd": pd, "xr": xr, "path": tmp_path / np.__name__}
        scope["axes"] = Figure().gca() if "axes" in use else None
        exec(SET_UP, scope)
        return plain(eval(use, scope))

    want = result(numpy)
    assert_alike(result(fusile), want)
