"""The check that modules depend one way finds the cycles that it is for."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cpu

TOOL = Path(__file__).parents[2] / "tools" / "layers.py"
LIBRARY = {
    "lib.rs": "mod high;\nmod low;\npub use high::Top;",
    "high/mod.rs": "mod inner;\npub use inner::Top;",
    "high/inner.rs": "use crate::low::{self, Bottom};\npub struct Top;",
}


@pytest.mark.parametrize(
    ("low", "is_cycle"),
    [
        ("// use crate::high;\npub struct Bottom;", False),
        ("use crate::{other::Thing, high::{inner::Top}};", True),
        ("use crate::Top;", True),
        ("fn f() -> super::high::Top {}", True),
    ],
)
def test_a_use_of_a_higher_module_is_found_however_it_is_spelt(low, is_cycle, tmp_path):
    (tmp_path / "src" / "high").mkdir(parents=True)
    for name, text in (LIBRARY | {"low.rs": low}).items():
        (tmp_path / "src" / name).write_text(text)
    run = subprocess.run([sys.executable, TOOL, tmp_path], capture_output=True, text=True)
    assert (run.returncode, "low uses" in run.stdout) == (is_cycle, is_cycle), run.stderr
