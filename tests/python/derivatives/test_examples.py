"""The examples of gradients do what they say."""

import re
import runpy
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu
EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def printed(name, *options):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, *options])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return printed


def test_a_wave_speed_is_recovered(run, tmp_path):
    picture = tmp_path / "speed.png"
    printed = run("wave_inversion.py", "--cells", "24", "--output", str(picture))
    assert int(re.search(r"error (\d+)%", printed)[1]) < 20 and picture.exists()


def test_the_sensitivity_predicts_a_second_run(run):
    printed = run("sensitivity.py", "--levels", "12", "--steps", "5")
    _, predicted, found = map(float, re.findall(r"\S+e-\d+", printed))
    assert found == pytest.approx(predicted, 1e-2)
