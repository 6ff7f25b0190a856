"""Writes the reference, a page for each public header, from the headers' comments.

Comments are plain text. A blank line parts paragraphs, "- " starts a list item, and an indented block is code.
"""

import argparse
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from headers import Entry, Header, read_headers

Pages = dict[str, str]  # by file name
NAME = r"\b(?:weft|WEFT)_\w+"


def blocks(comment: str) -> Iterator[tuple[str, str]]:
    """Each block's kind ("code", "item" or "text") and its text."""
    for paragraph in filter(None, comment.split("\n\n")):
        if paragraph.startswith("    "):
            yield "code", textwrap.dedent(paragraph)
            continue
        text, *items = (" ".join(part.split()) for part in re.split(r"^- ", paragraph, flags=re.MULTILINE))
        if text:
            yield "text", text
        yield from (("item", item) for item in items)


def synopsis(entry: Entry) -> str:
    return "\n".join(each.text for each in entry.declarations)


def include_line(header: Header, umbrella: str) -> str:
    return "#include <weft.h>" if f"weft/{header.name}.h" in umbrella else f"#include <weft/{header.name}.h>"


class Markdown:
    def __init__(self, headers: list[Header]) -> None:
        self.links = {
            name: f"{header.name}.md#{entry.names[0].lower()}"
            for header in headers
            for entry in header.entries
            for name in entry.names
        }

    def link(self, name: str) -> str:
        return f"[`{name}`]({self.links[name]})" if name in self.links else f"`{name}`"

    def prose(self, text: str, own: list[str]) -> str:
        def mark_up(match: re.Match[str]) -> str:
            if match["name"]:
                return f"`{match[0]}`" if match[0] in own else self.link(match[0])
            return match[0] if match["code"] else "\\" + match[0]

        return re.sub(rf"(?P<code>`[^`]*`)|(?P<name>{NAME})|[\\*<\[|]|\b_", mark_up, text)

    @staticmethod
    def code(text: str) -> str:
        """Marked as a header, since a block marked as C must compile by itself."""
        return f"```h\n{text}\n```"

    def comment(self, comment: str, own: list[str]) -> Iterator[str]:
        for kind, text in blocks(comment):
            yield self.code(text) if kind == "code" else ("- " if kind == "item" else "") + self.prose(text, own)

    def page(self, header: Header, include: str) -> Iterator[str]:
        yield from (f"# weft/{header.name}.h", f"`{include}`", *self.comment(header.comment, []))
        for entry in header.entries:
            yield from (f"## {entry.names[0]}", self.code(synopsis(entry)))
            yield from self.comment(entry.comment, entry.names)


def markdown_pages(headers: list[Header], umbrella: str) -> Pages:
    markdown = Markdown(headers)
    rows = [f"| [{each.name}]({each.name}.md) | {markdown.prose(each.summary, [])} |" for each in headers]
    index = [
        "# Reference",
        "The [conventions](base.md) hold throughout. These pages are installed as man pages too: try `man weft`.",
        "\n".join(["| Header | Holds |", "|---|---|", *rows]),
    ]
    pages = {f"{each.name}.md": list(markdown.page(each, include_line(each, umbrella))) for each in headers}
    notice = "<!-- Written by `make reference` from the comments in include/weft/. -->"
    return {name: "\n\n".join([notice, *parts]) + "\n" for name, parts in {**pages, "README.md": index}.items()}


def roff(text: str) -> str:
    """Text with nothing in it that roff would take for a request."""
    return re.sub(r"^(?=[.'])", r"\\&", text.replace("\\", r"\e").replace("-", r"\-"), flags=re.MULTILINE)


def roff_code(text: str) -> str:
    return f".PP\n.EX\n{roff(text)}\n.EE"


def roff_comment(comment: str) -> Iterator[str]:
    for kind, text in blocks(comment):
        if kind == "code":
            yield roff_code(text)
        else:
            yield r".IP \(bu 2" if kind == "item" else ".PP"
            yield re.sub(rf"`([^`]*)`|({NAME})", r"\\fB\1\2\\fR", roff(text))


def man_page(title: str, summary: str, version: str, body: list[str]) -> str:
    head = [f'.TH {title.upper()} 3 "" "Weft {version}" "Weft Manual"', ".nh", ".ad l"]
    return "\n".join([*head, ".SH NAME", rf"{title} \- {roff(summary)}", *body]) + "\n"


def man_body(header: Header, include: str) -> Iterator[str]:
    yield from (".SH SYNOPSIS", roff_code(include), ".SH DESCRIPTION", *roff_comment(header.comment))
    for entry in header.entries:
        yield from (f".SS {entry.names[0]}", roff_code(synopsis(entry)), *roff_comment(entry.comment))
    yield from (".SH SEE ALSO", ".BR weft (3)")


def man_pages(headers: list[Header], umbrella: str, version: str) -> Pages:
    pages = {}
    index = [".SH DESCRIPTION", "Each header has a page, which any of its names also leads to."]
    for header in headers:
        title = f"weft-{header.name}"
        body = list(man_body(header, include_line(header, umbrella)))
        pages[f"{title}.3"] = man_page(title, header.summary, version, body)
        pages |= {f"{name}.3": f".so man3/{title}.3\n" for entry in header.entries for name in entry.names}
        index += [".TP", f".BR {roff(title)} (3)", roff(header.summary) + "."]
    return pages | {"weft.3": man_page("weft", "an async runtime for C", version, index)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("include", type=Path, help="the folder of weft.h")
    parser.add_argument("output", type=Path, help="the folder for the pages")
    parser.add_argument("--man", metavar="VERSION", help="man pages for this version, in place of Markdown")
    options = parser.parse_args()

    headers = read_headers(options.include)
    umbrella = (options.include / "weft.h").read_text()
    pages = man_pages(headers, umbrella, options.man) if options.man else markdown_pages(headers, umbrella)
    options.output.mkdir(parents=True, exist_ok=True)
    for name, text in pages.items():
        (options.output / name).write_text(text)


if __name__ == "__main__":
    main()
