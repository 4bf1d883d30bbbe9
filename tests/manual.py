"""Reads the manual's examples, and says whether a command printed what its page shows.

The `sh` and `python` blocks of a page run in order, in one folder. An indented or `text` block
straight after one is its whole output. Comments on the lines above a block say more:

    <!-- not run: WHY -->
    <!-- needs PyTorch -->      or MKL; the block is left out where that is missing
    <!-- before: COMMAND -->    makes the block's inputs; Python can import tests/analysis/
    <!-- exits 1 -->            or `exits 0 or 3`; the default is 0
    <!-- exact -->              nothing here is measured, so decimals must agree too

Outputs must agree word for word, but for spacing and for these:

    1.25, 3.864 ms              a decimal stands for any number, and its unit for any unit of time
    +/-, 0.4%*, on CPU (2 cores)    a time's interval, its precision and the CPU's name
    ...                         any text in a line, or alone on its line any lines
    ksweep: ...                 a page may leave out such messages
"""

import re
from dataclasses import dataclass

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

BLOCK = re.compile(
    r"^(?P<comments>(?:<!--(?:(?!-->)[\s\S])*-->\n)*)```(?P<language>\w*)\n(?P<text>(?:.*\n)*?)```\n"
    r"(?:\n*```text\n(?P<fenced>(?:.*\n)*?)```\n|(?P<indented>(?:\n* {4}.*\n)+))?",
    re.MULTILINE,
)
COMMENT = re.compile(r"<!-- (not run|needs|before|exits|exact)\b:?\s*(.*?)\s*-->", re.DOTALL)

BY_CHANCE = re.compile(
    r"\+/-|(?<=s) +(?:[\d.]+%\*?|\*)(?= |$)|(?<=\dx)\*|; \d+ did not reach the precision.*"
    r"|(?<=  on ).*\(\d+ cores?\)",
    re.MULTILINE,
)
DECIMAL = r"(?<![\w=.])[+-]?\d+\.\d+(?!\.\d)"


@dataclass
class Example:
    line: int
    language: str
    text: str
    shown: str | None
    comments: dict[str, str]

    @property
    def exit_codes(self):
        return [int(code) for code in self.comments.get("exits", "0").split(" or ")]


def examples(page):
    for block in BLOCK.finditer(page):
        comments = COMMENT.findall(block["comments"])
        assert len(dict(comments)) == block["comments"].count("<!--"), block["comments"]
        line = page.count("\n", 0, block.start("text"))
        shown = block["fenced"] or block["indented"]
        yield Example(line, block["language"], block["text"], shown, dict(comments))


def _lines(output, exact):
    kept = output if exact else BY_CHANCE.sub("", output)
    return [" ".join(line.split()) for line in kept.splitlines() if line.strip()]


def _pattern(line, exact):
    if line == "...":
        return r"(?:.*\n)*?"
    loose = {r" ?\.\.\. ?": ".*"}
    if not exact:
        loose |= {DECIMAL + r" [num]?s\b": r"[\d.]+ [num]?s", DECIMAL: r"[+-]?[\d.]+(?:e[+-]\d+)?"}
    pattern, end = "", 0
    for found in re.finditer("|".join(f"({kind})" for kind in loose), line):
        pattern += re.escape(line[end : found.start()]) + list(loose.values())[found.lastindex - 1]
        end = found.end()
    return pattern + re.escape(line[end:]) + r"\n"


def agrees(shown, printed, exact=False):
    messages = r"(?:ksweep: .*\n)*"
    pattern = messages.join(["", *(_pattern(line, exact) for line in _lines(shown, exact)), ""])
    return bool(re.fullmatch(pattern, "".join(line + "\n" for line in _lines(printed, exact))))


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{path}#{anchor}"
