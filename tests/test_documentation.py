"""The code in the README and the manual runs as written."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


def run(blocks):
    """Run the blocks in turn, and check that they fitted something."""
    namespace = {}
    for block in blocks:
        exec(block, namespace)
    model = namespace.get("clf") or namespace.get("reg") or namespace["pipeline"][-1]
    assert model.outer_weights_.sum() > 0.1


@pytest.mark.parametrize(
    "page",
    [
        pytest.param("README.md", marks=pytest.mark.slow),
        *(f"doc/{name}.md" for name in ("quickstart", "inputs", "user_guide", "validation")),
        "doc/forecasting.md",
        "doc/inspection.md",
        "doc/model.md",
    ],
)
def test_python_blocks(page):
    pytest.importorskip("pandas")
    pytest.importorskip("matplotlib").use("agg")
    run(blocks(page, "python"))


def test_the_text_page_without_its_download():
    run(block for block in blocks("doc/text.md", "python") if "Xenova" not in block)


@pytest.mark.slow
def test_the_text_page_with_its_download(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json")
    except OSError as error:
        pytest.skip(f"The model cannot be downloaded: {error}")
    code, namespace = "\n".join(blocks("doc/text.md", "python")), {}
    # The page writes a cache, also from workers, which keep their own directory.
    exec(code.replace('"token-cache"', repr(str(tmp_path))), namespace)
    assert namespace["search"].predict(["Funny and warm!"]) == ["good"]


@pytest.mark.slow
def test_the_readmes_run_command_reaches_the_target_on_digits(capsys):
    (script,) = re.findall(r"^python (\S+)", blocks("README.md", "sh")[0], re.MULTILINE)
    runpy.run_path(str(ROOT / script), run_name="__main__")
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) >= 97.5


@pytest.mark.parametrize("page", ["README.md", "doc/benchmarks.md"])
def test_the_tables_are_those_of_the_recorded_results(page):
    pytest.importorskip("pandas")
    from benchmarks.reports.pages import with_tables

    text = (ROOT / page).read_text(encoding="utf-8")
    assert "<!-- table:" in text
    assert with_tables(text) == text, "Run python -m benchmarks.reports."
