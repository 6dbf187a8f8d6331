"""The platform's Python 3.12 evaluates an annotation where it stands, and 3.14 only when something reads it.

So a file that names a class before it exists would load here, and fail there. And a name that is given another
meaning further down, as `date` is by a field of that name, would make another schema here than there.
"""

import ast
import builtins
import sys
from collections.abc import Callable
from typing import Any, cast

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# Built-in names for the added code, which no author's name hides.
_SETTLE, _LOCALS = "__wxokit_settle__", "__wxokit_locals__"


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
                _add_evaluations(tree, tree, "")
                args = ast.fix_missing_locations(tree), *args[1:]
        return real(*args, **options)

    vars(builtins).update({"compile": compile_eagerly, _SETTLE: _settle, _LOCALS: locals})


def _postpones(node: ast.stmt) -> bool:
    is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
    return is_future and any(isinstance(each, ast.alias) and each.name == "annotations" for each in ast.walk(node))


def _add_evaluations(node: ast.AST, scope: ast.AST, owner: str) -> None:
    """`scope` is the nearest module, class or function, and `owner` the nearest class's name."""
    if isinstance(node, (ast.ClassDef, *_FUNCTIONS)):
        scope, owner = node, node.name if isinstance(node, ast.ClassDef) else owner
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        statements: list[ast.AST] = []
        for child in getattr(node, field, ()):
            _add_evaluations(child, scope, owner)
            statements.append(child)
            if isinstance(child, _FUNCTIONS):
                _settle_signature(child, owner)
            elif isinstance(child, ast.AnnAssign) and not isinstance(scope, _FUNCTIONS):
                statements.append(_evaluation(child, owner))
        if statements:
            setattr(node, field, statements)


def _settle_signature(function: ast.FunctionDef | ast.AsyncFunctionDef, owner: str) -> None:
    """Annotations that use the function's type parameters are left out, since those do not exist outside it."""
    given = function.args
    arguments = filter(None, [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg])
    named = {each.arg: each.annotation for each in arguments} | {"return": function.returns}
    own = {vars(each)["name"] for each in function.type_params}
    values = {
        _mangled(name, owner): _value(annotation)
        for name, annotation in named.items()
        if annotation and own.isdisjoint(each.id for each in ast.walk(annotation) if isinstance(each, ast.Name))
    }
    if values:
        table = ast.Dict(list(map(ast.Constant, values)), list(values.values()))
        is_whole = ast.Constant(len(values) == sum(map(bool, named.values())))
        decorator = ast.Call(ast.Name(_SETTLE, ast.Load()), [table, is_whole], [])
        function.decorator_list.append(ast.copy_location(decorator, function))


def _settle(values: dict[str, Any], is_whole: bool) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        # Not `__annotations__`, which `functools.wraps` no longer copies.
        lazily = function.__annotate__
        function.__annotate__ = lambda form: ({} if is_whole else lazily(form)) | values
        return function

    return decorate


def _evaluation(assignment: ast.AnnAssign, owner: str) -> ast.stmt:
    value, target = _value(assignment.annotation), assignment.target
    if not (owner and assignment.simple and isinstance(target, ast.Name)):
        return ast.copy_location(ast.Expr(value), assignment)
    name = _mangled(target.id, owner)
    store: Any = ast.parse(f"{_LOCALS}().setdefault('__annotations__', {{}})[{name!r}] = None").body[0]
    for node in ast.walk(store):
        ast.copy_location(node, assignment)
    store.value = value
    return cast(ast.stmt, store)


def _value(annotation: ast.expr) -> ast.expr:
    # Out of a tuple, where `*Ts` may stand.
    value = ast.Subscript(ast.Tuple([annotation], ast.Load()), ast.Constant(0), ast.Load())
    return ast.copy_location(value, annotation)


def _mangled(name: str, owner: str) -> str:
    is_private = name.startswith("__") and not name.endswith("__") and owner.strip("_")
    return f"_{owner.lstrip('_')}{name}" if is_private else name
