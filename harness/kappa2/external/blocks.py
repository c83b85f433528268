"""What a program prints: blocks of `key value` lines. Output between the blocks is not ours, and is ignored."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

# Not anchored at the start, since a library may have printed something without ending its line.
OPENING = re.compile(r"kappa2\s+(solver|answer)(?:\s+(.*))?$")


@dataclass(frozen=True)
class Block:
    kind: str  # solver or answer
    label: str  # the format version, or the case's id
    line: int
    entries: list[tuple[str, str]] = field(default_factory=list)
    ended: bool = False


def blocks(lines: Iterable[str]) -> Iterator[Block]:
    """Each block as soon as it ends, without reading further."""
    block = None
    for number, line in enumerate(map(str.strip, lines), 1):
        if opening := OPENING.search(line):
            if block:
                yield block
            block = Block(opening[1], opening[2] or "", number)
        elif block and line == "end":
            yield replace(block, ended=True)
            block = None
        elif block and line:
            key, *rest = line.split(maxsplit=1)
            block.entries.append((key, "".join(rest)))
    if block:
        yield block
