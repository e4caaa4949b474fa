"""Other libraries, given Fusile's arrays."""

import fusile
import numpy as np
import pytest
import xarray
from matplotlib.figure import Figure
from support import assert_close, assert_same, computed, run_python

pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("error::fusile.FallbackWarning")]

TABLE = np.random.default_rng(0).normal(size=(6, 4))


@pytest.mark.parametrize(
    "drawn",
    [
        "axes.plot(m[0], m[1] * 2)[0].get_xydata()",
        "axes.scatter(m[0], m[1], c=m[2]).get_offsets()",
        "axes.imshow(m.T).get_array()",
        "axes.contourf(m).levels",
        "axes.boxplot(m)['medians'][0].get_xydata()",
        "axes.set_xlim(m.min(), m.max())",
    ],
)
def test_matplotlib(drawn):
    got, want = (eval(drawn, {"axes": Figure().gca(), "m": m}) for m in (computed(TABLE), TABLE))
    assert_same(got, want)


@pytest.mark.parametrize(
    "expression",
    [
        "np.sin(x) * 2 - x.mean('row')",
        "x.where(x > 0).sum('column')",
        "x.shift(row=1).fillna(0).isel(row=[0, 2])",
        "x.rolling(row=3).mean()",
        "x.groupby('parity').max()",
        "x.quantile(0.3, 'row')",
    ],
)
def test_xarray(expression):
    def result(data):
        x = xarray.DataArray(data, {"parity": ("row", [0, 1] * 3)}, ["row", "column"])
        return eval(expression, {"np": np, "x": x}).data

    got = result(computed(TABLE))
    assert type(got) is fusile.ndarray
    assert_close(got, result(TABLE), 16, scale=1)


def test_scipy_and_scikit_learn_in_their_array_api_modes():
    source = """
        import numpy, sklearn
        from scipy import special, stats
        from sklearn import decomposition, linear_model

        sklearn.set_config(array_api_dispatch=True)
        table = numpy.random.default_rng(0).normal(size=(20, 4))
        for function in [
            lambda x: special.logsumexp(x, axis=0),
            stats.zscore,
            decomposition.PCA(2, svd_solver="full").fit_transform,
            lambda x: linear_model.Ridge(solver="svd").fit(x, x[:, 0]).predict(x),
        ]:
            got = function(fusile.array(table))
            print(type(got).__module__, numpy.allclose(got, function(table)))
    """
    assert run_python(source, SCIPY_ARRAY_API="1").splitlines() == ["fusile True"] * 4
