"""Checks that the includes of src/ point one way. Usage: check_includes.py [FOLDER]

A folder includes only itself and those that MAY_USE gives it. No component includes another, no
headers include each other in a circle, and the folders that do no I/O include no header for it.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

IO_FREE = {"base", "profile", "codec", "transform", "analysis", "http", "config", "ottl"}
COMPONENTS = {"receiver", "processor", "connector", "exporter", "extension"}
_BELOW_PIPELINE = IO_FREE | {"telemetry", "os", "net"}
_BELOW_COMPONENTS = _BELOW_PIPELINE | {
    "component",
    "pipeline",
    "upstream",
    "procfs",
    "symbols",
    "kafka",
    "discovery",
}

MAY_USE: dict[str, set[str]] = {
    "base": set(),
    "profile": {"base"},
    "codec": {"base", "profile"},
    "transform": {"base", "profile"},
    "analysis": {"base", "profile", "transform"},
    "http": {"base"},
    "config": {"base"},
    "ottl": {"base", "profile", "codec", "transform", "config"},
    "telemetry": {"base"},
    "os": {"base", "telemetry"},
    "net": {"base", "http", "telemetry", "os"},
    "procfs": {"base", "profile", "codec", "telemetry", "os"},
    "component": _BELOW_PIPELINE,
    "pipeline": _BELOW_PIPELINE | {"component"},
    "upstream": _BELOW_PIPELINE | {"component", "pipeline"},
    "symbols": _BELOW_PIPELINE | {"component", "upstream"},
    "kafka": _BELOW_PIPELINE | {"component"},
    "discovery": _BELOW_PIPELINE | {"component", "upstream"},
    "indexer": {"base", "os", "symbols"},
    **dict.fromkeys(COMPONENTS, _BELOW_COMPONENTS),
    "service": _BELOW_COMPONENTS | COMPONENTS,
    "cli": _BELOW_COMPONENTS | COMPONENTS | {"service"},
}

INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)
IO_HEADER = re.compile(r"(unistd|fcntl|dirent|netdb|poll|time|sys/(socket|stat|time))\.h|event2/.*")
COMPONENT_DEFINITION = re.compile(r"^const struct component_type \w+ =", re.MULTILINE)


class Tree:
    """The C files below a folder, by their paths from it."""

    def __init__(self, folder: Path) -> None:
        files = sorted([*folder.rglob("*.[ch]"), *folder.rglob("*.def")])
        self.texts = {str(file.relative_to(folder)): file.read_text() for file in files}

    def component_of(self, file: str) -> str | None:
        """None for a file beside the components that defines none: they may share that."""
        layer, name, *deeper = Path(file).with_suffix("").parts
        is_one = deeper or COMPONENT_DEFINITION.search(self.texts.get(f"{layer}/{name}.c", ""))
        return f"{layer}/{name}" if layer in COMPONENTS and is_one else None

    def objection(self, file: str, used: str, quoted: bool) -> str | None:
        layer, used_layer = file.split("/")[0], used.split("/")[0]
        if used not in self.texts:
            if quoted and not used.endswith(".pb-c.h"):
                return "it is not a path from src/"
            if (file, used) == ("ottl/time.c", "time.h"):  # It parses dates, and reads no clock.
                return None
            return (
                f"{layer} does no I/O" if layer in IO_FREE and IO_HEADER.fullmatch(used) else None
            )
        if used_layer != layer and used_layer not in MAY_USE[layer]:
            return f"{layer} may not use {used_layer}"
        if layer in COMPONENTS and self.component_of(used) not in (None, self.component_of(file)):
            return f"it belongs to the component {self.component_of(used)}"
        return None

    def faults(self) -> Iterator[str]:
        order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for file, text in self.texts.items():
            if "/" not in file or file.split("/")[0] not in MAY_USE:
                yield f"{file}: its folder is not in MAY_USE"
                continue
            for mark, used in INCLUDE.findall(text):
                order.add(used, file)
                if reason := self.objection(file, used, quoted=mark == '"'):
                    yield f"{file} includes {used}, but {reason}"
        try:
            order.prepare()
        except graphlib.CycleError as error:
            yield f"a circle of includes: {' > '.join(error.args[1])}"


if __name__ == "__main__":
    source = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "src"
    tree = Tree(source)
    sys.exit("\n".join(tree.faults() if tree.texts else [f"{source} has no C files"]) or 0)
