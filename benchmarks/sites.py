"""Does `fix` damage a site? Compares two builds of it, by its own generator, before and after.

    python benchmarks/sites.py BUILT_BEFORE BUILT_AFTER

It needs beautifulsoup4. `sites.toml` has the replacements.
"""

import sys
from collections import Counter
from pathlib import Path

from bs4 import BeautifulSoup

WORDS = ("alt", "title", "content", "aria-label")  # attributes that hold prose


def parts(path):
    page = BeautifulSoup(path.read_text(errors="replace"), "html.parser")
    tags = page.find_all(True)
    return {
        "structure": [(tag.name, tag.get("class")) for tag in tags],
        "code": [tag.get_text() for tag in page.find_all(["code", "kbd", "pre"])],
        "links and other attributes": [
            {name: value for name, value in tag.attrs.items() if name not in WORDS} for tag in tags
        ],
        "headings": [tag.get_text() for tag in page.find_all([f"h{n}" for n in range(1, 7)])],
        "words": page.get_text(),
    }


def main(before, after):
    pages, differing = sorted(before.rglob("*.html")), Counter()
    for page in pages:
        twin = after / page.relative_to(before)
        old, new = parts(page), parts(twin) if twin.exists() else {}
        kinds = [kind for kind in old if old[kind] != new[kind]] if new else ["gone"]
        differing.update(kinds)
        if set(kinds) - {"words"}:
            print(page.relative_to(before), *kinds, sep="; ")
    print(f"Of {len(pages)} pages, these differ: {dict(differing)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
