"""The platform's Python 3.12 evaluates an annotation where it stands, and 3.14 only when something reads it.

So a file that names a class before it exists would load here, and fail there.
"""

import ast
import builtins
import sys
from collections.abc import Callable
from typing import Any

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def evaluate_annotations_at_once(is_own: Callable[[str], bool]) -> None:
    """From now on in this process, in each module whose file name `is_own`."""
    if sys.version_info < (3, 14):
        return
    real = builtins.compile

    def compile_eagerly(*args: Any, **options: Any) -> Any:
        # As the import system and a built file call it.
        if options.get("dont_inherit") and args[2:] == ("exec",) and is_own(str(args[1])):
            tree = ast.parse(args[0], args[1])
            if not any(map(_postpones, tree.body)):
                _add_evaluations(tree, is_local=False)
                args = tree, *args[1:]
        return real(*args, **options)

    builtins.compile = compile_eagerly


def _postpones(node: ast.stmt) -> bool:
    is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
    return is_future and any(isinstance(each, ast.alias) and each.name == "annotations" for each in ast.walk(node))


def _add_evaluations(node: ast.AST, *, is_local: bool) -> None:
    is_local = isinstance(node, _FUNCTIONS) or (is_local and not isinstance(node, ast.ClassDef))
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        statements: list[ast.AST] = []
        for child in getattr(node, field, ()):
            _add_evaluations(child, is_local=is_local)
            if isinstance(child, _FUNCTIONS):
                statements += map(_evaluation, _signature(child))
            statements.append(child)
            if isinstance(child, ast.AnnAssign) and not is_local:
                statements.append(_evaluation(child.annotation))
        if statements:
            setattr(node, field, statements)


def _signature(function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.expr]:
    """Its annotations, less those that use its type parameters, which do not exist outside it."""
    given = [*(each.annotation for each in ast.walk(function.args) if isinstance(each, ast.arg)), function.returns]
    own = {vars(each)["name"] for each in function.type_params}
    return [
        annotation
        for annotation in filter(None, given)
        if own.isdisjoint(each.id for each in ast.walk(annotation) if isinstance(each, ast.Name))
    ]


def _evaluation(annotation: ast.expr) -> ast.Expr:
    # In a tuple, where `*Ts` may stand and a text is no docstring.
    return ast.fix_missing_locations(ast.copy_location(ast.Expr(ast.Tuple([annotation], ast.Load())), annotation))
