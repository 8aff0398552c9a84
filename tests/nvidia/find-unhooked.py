"""Usage: find-unhooked.py HOOKED LISTED <EXPORTS

Prints each of the driver's exports that is neither hooked nor listed, and each entry of the list
that is not needed. Exits with 1 if there is any. unhooked.txt describes the list."""

import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

SUFFIXES = re.compile(r"(_v\d+)?(_ptsz|_ptds)?$")
TAKES_MEMORY = re.compile("Alloc|Create|Import|Pool|Load")


def read_entries(path):
    entries = set()
    for paragraph in path.read_text().split("\n\n"):
        if not paragraph.startswith("# "):
            sys.exit(f"{path.name}: no reason is given for {paragraph}")
        entries.update(re.sub("#.*", "", paragraph).split())
    return entries


def entries_for(name, entries, hooked_bases):
    base = SUFFIXES.sub("", name)
    if base in hooked_bases:
        return entries & {name}
    if TAKES_MEMORY.search(base):
        return entries & {base}
    return {entry for entry in entries if fnmatchcase(base, entry)}


def main():
    hooked = set(Path(sys.argv[1]).read_text().split())
    hooked_bases = {SUFFIXES.sub("", name) for name in hooked}
    entries = read_entries(Path(sys.argv[2]))
    found = {
        name: entries_for(name, entries, hooked_bases)
        for name in set(sys.stdin.read().split()) - hooked
    }
    faults = [
        f"{name} is neither hooked nor listed" for name in found if not found[name]
    ]
    faults += [
        f"{entry} is listed for nothing"
        for entry in entries.difference(*found.values())
    ]
    sys.exit("\n".join(sorted(faults)) or None)


main()
