"""Rules of the source tree that import-linter does not hold."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT / top).with_suffix("").parts).removesuffix(".__init__"): path
    for top in ("core", "plugins")
    for path in (ROOT / top).rglob("*.py")
}
TREES = {name: ast.parse(path.read_text(encoding="utf-8")) for name, path in FILES.items()}


def imports(node, package):
    """The modules that are imported at run time, inside functions too."""
    if isinstance(node, ast.ImportFrom):
        base = ".".join(filter(None, [package if node.level else None, node.module]))
        yield from (name if (name := f"{base}.{a.name}") in TREES else base for a in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports(child, package)


def test_imports_form_no_circle():
    graph = {name: set(imports(tree, name.rpartition(".")[0])) for name, tree in TREES.items()}
    assert set(TopologicalSorter(graph).static_order()) >= set(TREES)


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_architecture_page_shows_every_part():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    parts = {name.removeprefix("kthfit.").split(".")[0] for name in TREES} - {"kthfit", "__main__"}
    assert {part for part in parts if f"`{part}" not in page} == set()


def test_the_architecture_page_lists_the_parts_in_the_order_of_their_imports():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    rows = page.split("## The core")[1].split("## The plugins")[0].split("\n| ")
    row_of = {
        part: i
        for i, row in enumerate(rows)
        for part in re.findall(r"`(\w+)", row.split("|")[0])
        if i
    }

    def row(module):
        return row_of.get(module.removeprefix("kthfit.").split(".")[0])

    core = (name for name in TREES if name.startswith("kthfit.") and row(name))
    pairs = (
        (name, used) for name in core for used in imports(TREES[name], name.rpartition(".")[0])
    )
    assert [
        (name, used) for name, used in pairs if used in TREES and (row(used) or 0) > row(name)
    ] == []
