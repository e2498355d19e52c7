"""Rewrite the manual's tables and pictures of accuracy from the recorded results.

    python -m benchmarks.reports

No data is needed. The speed, scaling and theory studies each have their own ``--report``.
"""

from .pages import DOC, rewrite_page, with_tables
from .pictures import PICTURES
from .recorded import load


def main():
    rewrite_page("benchmarks.md", with_tables)
    rewrite_page("../README.md", with_tables)
    results = load()
    for name, draw in PICTURES.items():
        draw(results).savefig(DOC / "images" / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main()
