"""Hashes of a user's protocol, so that results and baselines from before an edit are not taken for current ones."""

import ast
import hashlib
from pathlib import Path

SCORING_MEMBERS = frozenset(
    {
        "metrics",
        "overlap",
        "first",
        "absent",
        "unknown_is_absent_in",
        "last",
        "last_by_dataset",
        "only",
        "further_columns",
        "weighted_by_frames",
        "weighted_by_sequence",
        "curves",
        "pool",
        "overall",
    }
)
"""Those that have no say in what is tracked."""


def source_hash(file: Path, without: frozenset[str] = frozenset()) -> str:
    """Of a file's code, apart from comments, layout, its classes' docstrings and their members named in `without`."""
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            node.body = [item for item in node.body if not isinstance(item, ast.Expr) and _name(item) not in without]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:8]


def _name(member: ast.stmt) -> str | None:
    match member:
        case (
            ast.FunctionDef(name=name)
            | ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
        ):
            return name
    return None
