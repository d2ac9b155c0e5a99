"""Collects the site's pages in one folder, for Zensical to build. `make docs` runs it.

The pages are written for GitHub, where a link can lead to any file in the repository. So that such
a link also works on the site, each linked file or folder gets a page that shows its contents.
"""

import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from pygments.lexers import find_lexer_class_for_filename

ROOT = Path(__file__).resolve().parents[2]
CONFIG = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]
OUTPUT = ROOT / CONFIG["docs_dir"]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
API_PAGE = ROOT / "docs" / "api.md"
MERMAID = ROOT / ".tools" / "mermaid" / "mermaid.min.js"
LISTING_HEADER = "---\nsearch:\n  exclude: true\nhide: [toc]\n---\n\n"


def main() -> None:
    """Fill the output folder, or exit with a list of dead links and unlisted pages."""
    shutil.rmtree(OUTPUT, ignore_errors=True)
    copy(ROOT / "docs" / "site" / "style.css")
    problems = list(navigation_problems())
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for link in local_links(text):
            target = (page.parent / unquote(urlsplit(link).path)).resolve()
            if not target.exists() or not target.is_relative_to(ROOT):
                problems.append(f"{page.relative_to(ROOT)}: the link to {link} is dead.")
            elif target not in PAGES:
                new_link = urlsplit(link).path.rstrip("/") + publish(target)
                text = text.replace(f"]({link})", f"]({new_link})")
        if "```mermaid" in text:
            text += mermaid_script(page)
        if page == API_PAGE:
            text += api_directives(text)
        write(output_path(page), text)
    if problems:
        sys.exit("\n".join(problems))


def navigation_problems() -> Iterator[str]:
    """Yield a message for each page that only the navigation, or only the repository, has."""
    listed = {ROOT / name for name in navigation_pages(CONFIG["nav"])}
    for page in sorted(set(PAGES) - listed):
        yield f"{page.relative_to(ROOT)} is not in the navigation. Add it to zensical.toml."
    for page in sorted(listed - set(PAGES)):
        yield f"zensical.toml lists {page.relative_to(ROOT)}, which does not exist."


def navigation_pages(entry: str | list | dict) -> Iterator[str]:
    """Yield the path of each page under an entry of the navigation."""
    if isinstance(entry, str):
        yield entry
        return
    children = entry.values() if isinstance(entry, dict) else entry
    for child in children:
        yield from navigation_pages(child)


def local_links(text: str) -> list[str]:
    """Return the links and images in a Markdown text that lead to another local file."""
    links = set()
    for block in MarkdownIt().enable("table").parse(text):
        for token in block.children or []:
            link = str(token.attrs.get("href") or token.attrs.get("src") or "")
            parts = urlsplit(link)
            if parts.path and not parts.scheme:
                links.add(link)
    return sorted(links)


def publish(path: Path) -> str:
    """Put a linked file or folder on the site, and return the suffix that links to it need."""
    if path.is_dir():
        body = "".join(f"- [`{name}`]({name}{publish(path / name)})\n" for name in children(path))
        suffix = "/index.md"
    elif is_text(path):
        body = code_block(path)
        suffix = ".md"
    else:
        copy(path)
        return ""
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    write(Path(f"{output_path(path)}{suffix}"), LISTING_HEADER + title + body)
    return suffix


def children(folder: Path) -> list[str]:
    """Return the names in a folder that git tracks, so that no local file is published."""
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=folder, encoding="utf-8")
    names = {path.split("/")[0] for path in tracked.split("\0") if path}
    return sorted(name for name in names if (folder / name).exists())


def is_text(path: Path) -> bool:
    """Return whether a file is UTF-8 text, which a page can show."""
    try:
        path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return False
    return True


def code_block(path: Path) -> str:
    """Return a file as a Markdown code block, whose fence is longer than any in the file."""
    code = path.read_text(encoding="utf-8")
    fence = max(["```", *re.findall(r"`+", code)], key=len) + "`"
    lexer = find_lexer_class_for_filename(path.name)
    language = lexer.aliases[0] if lexer else "text"
    return f"{fence}{language}\n{code.rstrip()}\n{fence}\n"


def api_directives(text: str) -> str:
    """Return a mkdocstrings directive for each module in the API page's table.

    They are added here because GitHub would show them as raw text.
    """
    modules = re.findall(r"(?m)^\| \[`(reflectfsm[\w.]*)`\]", text)
    if not modules:
        sys.exit("docs/api.md needs a table with a link to a module at the start of each row.")
    return "".join(f"\n::: {module}\n" for module in modules)


def mermaid_script(page: Path) -> str:
    """Return the HTML that loads the site's own copy of Mermaid into a page."""
    if not MERMAID.exists():
        print("npm was not found, so readers will load Mermaid from a CDN.", file=sys.stderr)
        return ""
    folder = output_path(page).parent
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(MERMAID, folder)
    return f'\n<script src="{MERMAID.name}"></script>\n'


def output_path(path: Path) -> Path:
    """Return where a file of the repository goes in the output folder."""
    return OUTPUT / path.relative_to(ROOT)


def copy(path: Path) -> None:
    """Copy a file of the repository into the output folder."""
    output_path(path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(path, output_path(path))


def write(path: Path, text: str) -> None:
    """Write a page, and create its folder if needed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
