"""Checks whether `reflectfsm fix` damages a documentation site.

    python benchmarks/sites.py BUILT_BEFORE BUILT_AFTER

Build the site with its own generator, run `reflectfsm fix` on its sources with the replacements in
`sites.toml`, and build it again. This script compares the two folders of HTML, page by page. Only
the words should differ, so it lists each page whose structure, code, attributes or headings differ.
It needs beautifulsoup4.
"""

import sys
from collections import Counter
from pathlib import Path

from bs4 import BeautifulSoup

PROSE_ATTRIBUTES = ("alt", "title", "content", "aria-label")


def parts(path):
    """Return the parts of an HTML page that are compared, by name."""
    page = BeautifulSoup(path.read_text(errors="replace"), "html.parser")
    tags = page.find_all(True)
    return {
        "structure": [(tag.name, tag.get("class")) for tag in tags],
        "code": [tag.get_text() for tag in page.find_all(["code", "kbd", "pre"])],
        "links and other attributes": [
            {name: value for name, value in tag.attrs.items() if name not in PROSE_ATTRIBUTES}
            for tag in tags
        ],
        "headings": [tag.get_text() for tag in page.find_all([f"h{n}" for n in range(1, 7)])],
        "words": page.get_text(),
    }


def main(before, after):
    """Print the pages that differ in more than their words, and then the totals."""
    pages = sorted(before.rglob("*.html"))
    differing = Counter()
    for page in pages:
        page_after = after / page.relative_to(before)
        if page_after.exists():
            old = parts(page)
            new = parts(page_after)
            kinds = [kind for kind in old if old[kind] != new[kind]]
        else:
            kinds = ["gone"]
        differing.update(kinds)
        if set(kinds) - {"words"}:
            print(page.relative_to(before), *kinds, sep="; ")
    print(f"Of {len(pages)} pages, these differ: {dict(differing)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
