"""What `FUSILE_DUMP_DIR` keeps, which is also what the double runs."""

import pytest
from support import DEVICE, run_python

pytestmark = pytest.mark.gpu


@pytest.mark.skipif(not DEVICE.startswith(("cuda", "rocm")), reason="only they have images")
def test_an_image_is_dumped_with_its_latest_module(tmp_path, monkeypatch):
    """AMD's back end makes one image of four narrow loads and of an aligned wide one."""
    monkeypatch.setenv("FUSILE_DUMP_DIR", str(tmp_path))
    source = "print(fusile.arange(100_000).max())"
    assert run_python(source) == "99999"
    for module in tmp_path.glob("*.ll"):
        module.write_text("another module")
    assert run_python(source) == "99999"
    assert any("define" in module.read_text() for module in tmp_path.glob("*.opt.ll"))
