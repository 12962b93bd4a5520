"""The manual's examples run, its links lead somewhere, and it names every public name."""

import re
from pathlib import Path

import pytest

import qmab_jax as qm

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"(<!-- not run -->\s*)?^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)
    return [code for skipped, code in blocks if not skipped]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {"__name__": "__main__"}
    for code in examples(page):
        exec(compile(code, page.name, "exec"), names)
    assert names["qm"] is qm, "a page's examples start from `import qmab_jax as qm`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_interface_page_names_every_public_name():
    names = [*qm.__all__, *qm.problems.__all__, *qm.theory.__all__, *qm.plot.__all__]
    text = (ROOT / "docs" / "interface.md").read_text("utf-8")
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", text)] == []
    assert all(getattr(qm, name) for name in qm.__all__)


def test_the_page_on_own_policies_names_the_whole_protocol():
    text = (ROOT / "docs" / "own-policies.md").read_text("utf-8")
    assert [name for name in qm.extend.__all__ if not re.search(rf"`(\w+\.)?{name}\b", text)] == []
