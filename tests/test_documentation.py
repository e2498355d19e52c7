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


@pytest.mark.parametrize("page", ["README.md", "doc/quickstart.md", "doc/user_guide.md"])
def test_python_blocks(page):
    namespace = {}
    for block in blocks(page, "python"):
        exec(block, namespace)
    assert namespace["clf"].outer_weights_.sum() > 0.2


@pytest.mark.slow
def test_the_readmes_run_command_reaches_the_target_on_digits(capsys):
    (script,) = re.findall(r"^python (\S+)", blocks("README.md", "sh")[0], re.MULTILINE)
    runpy.run_path(str(ROOT / script), run_name="__main__")
    assert float(re.search(r"accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) >= 97.5
