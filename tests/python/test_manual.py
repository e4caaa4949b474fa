"""Every example in the README and the docs is run, here or by the Rust tests, and links lead on."""

import doctest
import re
import tomllib
from pathlib import Path

import pytest
from support import run_python

ROOT = Path(__file__).parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(.*?)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# How a line of shell starts, a file that runs it, and the words by which that does.
RUN_ELSEWHERE = [
    ("cargo run --release -- ", "crates/fusile-cli/tests/command.rs", '"cargo run --release -- "'),
    ("fusile ", "crates/fusile-cli/tests/command.rs", '"fusile "'),
    ("scripts/test", ".ci/run", "scripts/test"),
    ("python examples/shear_layer.py", "tests/python/fields/test_model.py", "shear_layer.py"),
    ("python examples/gyre.py", "tests/python/fields/test_ocean.py", "gyre.py"),
    ("mpiexec -n 4 python examples/gyre.py --mpi", "tests/python/ranks/test_jobs.py", '"--mpi"'),
    ("python examples/wave_", "tests/python/derivatives/test_examples.py", "wave_inversion.py"),
    ("python examples/sens", "tests/python/derivatives/test_examples.py", "sensitivity.py"),
    ("cargo run --release --example shear_layer", "crates/fusile-fields/Cargo.toml", "test = true"),
    ("cargo test -p fusile-maths --test maths table", "scripts/test", "--include-ignored"),
]
# These are no examples of Fusile's use, but say how a figure was measured, with outside software.
MEASUREMENTS = re.compile(r"ARRAY_API_TESTS_MODULE=|(python )?bench/|cargo bench ")


def blocks(page, language):
    return [text for found, text in BLOCK.findall(PAGES[page]) if found == language]


def pages_with(language):
    # These show what the CPU does, or are slow on a simulated GPU.
    on_cpu = ["README.md", "docs/export.md", "docs/linalg.md", "docs/numpy.md"]
    # `ranks/test_jobs.py` runs this one's under `mpiexec`.
    return [
        pytest.param(page, marks=[pytest.mark.cpu] * (page in on_cpu))
        for page in PAGES
        if blocks(page, language) and page != "docs/ranks.md"
    ]


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sessions = [text for text in blocks(page, "python") if text.startswith(">>> ")]
    examples = doctest.DocTestParser().get_doctest("\n".join(sessions), {}, page, page, 0)
    assert doctest.DocTestRunner().run(examples).failed == 0
    for script in set(blocks(page, "python")) - set(sessions):
        assert run_python(script), "a script prints its result"


@pytest.mark.parametrize("page", pages_with("rust"))
def test_a_crate_runs_the_rust_examples(page):
    crates = "".join(path.read_text() for path in ROOT.glob("crates/*/src/lib.rs"))
    assert f'#[cfg(doctest)]\n#[doc = include_str!("../../../{page}")]' in crates


@pytest.mark.parametrize("page", PAGES)
def test_no_example_is_left_out(page):
    # The command's tests run each `console` block, and compare what it prints. `text` is a figure.
    # `test_export.py` runs the C and the Fortran.
    languages = {language for language, _ in BLOCK.findall(PAGES[page])}
    foreign = ["c", "fortran"] * (page == "docs/export.md")
    assert languages <= {"python", "rust", "console", "sh", "toml", "text", *foreign}
    prose = BLOCK.sub("", PAGES[page])
    assert not re.search(r"\n\n    \S|>>>|```", prose), "an example is not in a block of its own"
    assert all(tomllib.loads(text) for text in blocks(page, "toml"))
    for line in "".join(blocks(page, "sh")).splitlines():
        assert MEASUREMENTS.match(line) or any(
            line.startswith(start) and words in (ROOT / runner).read_text()
            for start, runner, words in RUN_ELSEWHERE
        ), f"nothing runs {line}"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)(\S+?)\)", BLOCK.sub("", PAGES[page])):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
            assert anchor in anchors, link
    assert page == "README.md" or f"]({page})" in PAGES["README.md"]
