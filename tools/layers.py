"""Checks that the modules of a crate depend on each other one way.

    python tools/layers.py crates/fusile-runtime crates/fusile-compiler

At each level of the module tree, the siblings' dependencies must have no cycle. A module may use
its parent, which holds what the siblings share. A name that a parent re-exports counts as the
module that defines it. Comments and unit tests are left out.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

Module = tuple[str, ...]

USE = re.compile(r"^\s*(?:pub\S*\s+)?use\s+([\w\s:{},*]+);", re.MULTILINE)
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")


def read_modules(crate: Path) -> dict[Module, str]:
    """The code of each module that has a file."""
    modules = {}
    for file in sorted((crate / "src").rglob("*.rs")):
        parts = file.relative_to(crate / "src").with_suffix("").parts
        code = re.sub(r"//.*", "", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
        modules[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = code
    return modules


def imported_paths(tree: str) -> Iterator[Module]:
    """The paths in a `use` tree such as `a::{b, c::{d, e}}`."""
    prefixes: list[Module] = [()]
    path: Module = ()
    for token in re.findall(r"\w+|[{},*]", re.sub(r"\s+as\s+\w+", "", tree)) + [","]:
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token in ",}":
            if path:
                yield prefixes[-1] + path
            if token == "}":
                prefixes.pop()
        path = () if token in "{}," else (*path, token)


class Crate:
    """A crate's modules, and what each refers to."""

    def __init__(self, directory: Path) -> None:
        self.modules = read_modules(directory)
        self.imports = {
            module: [path for tree in USE.findall(code) for path in imported_paths(tree)]
            for module, code in self.modules.items()
        }

    def resolve(self, module: Module, path: Module) -> Module | None:
        """The module that defines what `path` names in `module`, unless another crate does."""
        if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in self.modules:
            return None
        for name in path:
            if name in ("crate", "super"):
                module = module[:-1] if name == "super" else ()
            elif (*module, name) in self.modules:
                module = (*module, name)
            elif name != "self":
                source = next((x for x in self.imports[module] if x[-1] == name), None)
                return self.resolve(module, source) if source else module
        return module

    def sibling_dependencies(self) -> dict[Module, dict[Module, str]]:
        """For each module, the siblings that it or its children use, with one place that does."""
        graph: dict[Module, dict[Module, str]] = defaultdict(dict)
        for user, code in self.modules.items():
            inline = [tuple(x.split("::")) for x in INLINE_PATH.findall(USE.sub("", code))]
            for path in self.imports[user] + inline:
                used = self.resolve(user, path) or ()
                pairs = enumerate(zip(user, used, strict=False))
                fork = next((at for at, (ours, theirs) in pairs if ours != theirs), None)
                if fork is not None:
                    place = f"{'::'.join(user)} uses {'::'.join(path)}"
                    graph[user[: fork + 1]].setdefault(used[: fork + 1], place)
        return graph


def find_cycles(directory: Path) -> Iterator[list[str]]:
    """The uses that make up each cycle."""
    graph = Crate(directory).sibling_dependencies()
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            edges = list(pairwise(reversed(error.args[1])))
            yield [graph[user][used] for user, used in edges]
            del graph[edges[-1][0]][edges[-1][1]]


def main() -> int:
    cycles = [(crate, cycle) for crate in sys.argv[1:] for cycle in find_cycles(Path(crate))]
    for crate, cycle in cycles:
        print(f"{crate} has a cycle:", *cycle, sep="\n    ")
    return 1 if cycles else 0


if __name__ == "__main__":
    sys.exit(main())
