"""Trees from the running Python's own parser."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import Any

from pytest_prefixguard.lint.syntax import nodes as n

_OPERATORS: dict[type, type[n.Operator]] = {
    ast.Add: n.Add,
    ast.Sub: n.Subtract,
    ast.Mult: n.Multiply,
    ast.Div: n.Divide,
    ast.FloorDiv: n.FloorDivide,
    ast.Mod: n.Modulo,
    ast.BitAnd: n.BitAnd,
    ast.BitOr: n.BitOr,
    ast.BitXor: n.BitXor,
    ast.And: n.And,
    ast.Or: n.Or,
    ast.Not: n.Not,
    ast.USub: n.Minus,
    ast.Eq: n.Equal,
    ast.NotEq: n.NotEqual,
    ast.Lt: n.LessThan,
    ast.LtE: n.LessThanEqual,
    ast.Gt: n.GreaterThan,
    ast.GtE: n.GreaterThanEqual,
    ast.Is: n.Is,
    ast.IsNot: n.IsNot,
    ast.In: n.In,
    ast.NotIn: n.NotIn,
}
_AUGMENTED: dict[type, type[n.Operator]] = {
    ast.Add: n.AddAssign,
    ast.Sub: n.SubtractAssign,
    ast.BitOr: n.BitOrAssign,
}


def parse(source: str) -> n.CSTNode | None:
    """The first statement of `source`, without its body. None if this Python cannot parse it."""
    try:
        return _convert(ast.parse(source).body[0])  # type: ignore[no-any-return]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return None


def _convert(node: Any) -> Any:
    if node is None:
        return None
    made = _CONVERTERS.get(type(node).__name__, _other)(node)
    if made.extent is None:
        made.extent = node
    return made


def _at(origin: Any, made: Any) -> Any:
    made.extent = origin
    return made


def _other(node: ast.AST) -> n.Other:
    below = ast.iter_child_nodes(node)
    return n.Other([_convert(child) for child in below if isinstance(child, ast.expr)])


def _operator(node: ast.AST) -> n.Operator:
    return _OPERATORS.get(type(node), n.Operator)()


def _constant(node: ast.Constant) -> n.BaseExpression:
    value = node.value
    if isinstance(value, str):
        return n.SimpleString(value)
    if value is None or isinstance(value, bool):
        return n.Name(str(value))
    if isinstance(value, int):
        return n.Integer(value)
    if isinstance(value, bytes):
        return n.SimpleString(value.decode("latin-1"))
    return n.Float(value) if isinstance(value, float) else n.Other([])


def string(parts: Iterable[n.CSTNode]) -> n.BaseString:
    """One string, of texts and fields."""
    joined = join_texts(parts)
    texts = [part.value for part in joined if isinstance(part, n.FormattedStringText)]
    return n.FormattedString(joined) if len(texts) < len(joined) else n.SimpleString("".join(texts))


def join_texts(parts: Iterable[n.CSTNode]) -> list[n.CSTNode]:
    joined: list[n.CSTNode] = []
    for part in parts:
        if not isinstance(part, n.FormattedStringText):
            joined.append(part)
        elif joined and isinstance(last := joined[-1], n.FormattedStringText):
            joined[-1] = n.FormattedStringText(last.value + part.value)
        elif part.value:
            joined.append(part)
    return joined


def _parts(node: Any) -> list[n.CSTNode]:
    return [
        n.FormattedStringText(str(part.value))
        if isinstance(part, ast.Constant)
        else n.FormattedStringExpression(
            _convert(part.value), part.format_spec and join_texts(_parts(part.format_spec))
        )
        for part in getattr(node, "values", [node])
    ]


def _positional(node: ast.expr) -> n.Arg:
    if isinstance(node, ast.Starred):
        arg = n.Arg(_convert(node.value), None, "*")
    else:
        arg = n.Arg(_convert(node))
    arg.extent = node  # type: ignore[assignment]
    return arg


def _keyword(node: ast.keyword) -> n.Arg:
    value = _convert(node.value)
    return n.Arg(value, n.Name(node.arg)) if node.arg else n.Arg(value, None, "**")


def _call(node: ast.Call) -> n.Call:
    args: list[Any] = [*map(_positional, node.args), *map(_convert, node.keywords)]
    if node.keywords and node.args and isinstance(node.args[-1], ast.Starred):  # f(a=1, *b)
        args.sort(key=lambda arg: (arg.extent.lineno, arg.extent.col_offset))
    return n.Call(_convert(node.func), args)


def _subscript(node: ast.Subscript) -> n.Subscript:
    index, indexes = node.slice, [node.slice]
    if isinstance(index, ast.Tuple) and index.elts:
        first = index.elts[0]
        if (first.lineno, first.col_offset) == (index.lineno, index.col_offset):  # no brackets
            indexes = index.elts
    slices = [_convert(i) if isinstance(i, ast.Slice) else n.Index(_convert(i)) for i in indexes]
    return n.Subscript(_convert(node.value), [*map(n.SubscriptElement, slices)])


def _elements(items: list[ast.expr]) -> list[n.BaseElement]:
    return [
        _convert(item) if isinstance(item, ast.Starred) else _at(item, n.Element(_convert(item)))
        for item in items
    ]


def _dict(node: ast.Dict) -> n.Dict:
    pairs = zip(map(_convert, node.keys), map(_convert, node.values), strict=True)
    return n.Dict([n.DictElement(k, v) if k else n.StarredDictElement(v) for k, v in pairs])


def _loops(loops: list[ast.comprehension]) -> n.CompFor:
    first, *inner = loops
    tests = [n.CompIf(_convert(test)) for test in first.ifs]
    return n.CompFor(
        _convert(first.target), _convert(first.iter), tests, _loops(inner) if inner else None
    )


def unpacking(kind: Any, value: n.BaseExpression, for_in: n.CompFor) -> n.CSTNode:
    """`[*part for part in parts]` as `[item for part in parts for item in part]`.

    So the analysis needs no case for unpacking in a comprehension. No program has these names.
    """
    last = for_in
    while last.inner_for_in:
        last = last.inner_for_in
    if kind is n.DictComp:
        pair = n.Tuple([n.Element(n.Name("<key>")), n.Element(n.Name("<item>"))])
        items = n.Call(n.Attribute(value, n.Name("items")), [])
        last.inner_for_in = n.CompFor(pair, _at(value.extent, items), [], None)
        return n.DictComp(n.Name("<key>"), n.Name("<item>"), for_in)
    last.inner_for_in = n.CompFor(n.Name("<item>"), value, [], None)
    made: n.CSTNode = kind(n.Name("<item>"), for_in)
    return made


def _comprehension(kind: Any, node: Any) -> Any:
    loops = _loops(node.generators)
    if isinstance(node.elt, ast.Starred):
        return unpacking(kind, _convert(node.elt.value), loops)
    return kind(_convert(node.elt), loops)


def _dict_comprehension(node: Any) -> Any:
    key, loops = _convert(node.key), _loops(node.generators)
    if node.value is None:
        return unpacking(n.DictComp, key, loops)
    return n.DictComp(key, _convert(node.value), loops)


def _boolean(node: ast.BoolOp) -> n.BaseExpression:
    left: n.BaseExpression = _convert(node.values[0])
    for value in node.values[1:]:
        left = _at(node, n.BooleanOperation(left, _operator(node.op), _convert(value)))
    return left


def _comparison(node: ast.Compare) -> n.Comparison:
    targets = map(n.ComparisonTarget, map(_operator, node.ops), map(_convert, node.comparators))
    return n.Comparison(_convert(node.left), list(targets))


def _annotation(node: ast.expr | None) -> n.Annotation | None:
    return n.Annotation(_convert(node)) if node else None


def _parameters(node: ast.arguments) -> n.Parameters:
    def parameter(arg: ast.arg, default: ast.expr | None) -> n.Param:
        return n.Param(n.Name(arg.arg), _annotation(arg.annotation), _convert(default))

    args, only = node.posonlyargs + node.args, len(node.posonlyargs)
    positional = [*map(parameter, args, [None] * (len(args) - len(node.defaults)) + node.defaults)]
    by_keyword = [*map(parameter, node.kwonlyargs, node.kw_defaults)]
    return n.Parameters(positional[only:], by_keyword, positional[:only])


def _function(node: ast.FunctionDef) -> n.CSTNode:
    if node.decorator_list:
        return n.Decorator(_convert(node.decorator_list[0]))
    return n.FunctionDef(_parameters(node.args), _annotation(node.returns))


def _with_item(node: ast.withitem) -> n.WithItem:
    name = n.AsName(_convert(node.optional_vars)) if node.optional_vars else None
    return n.WithItem(_convert(node.context_expr), name)


def _handler(node: ast.ExceptHandler) -> n.ExceptHandler:
    return n.ExceptHandler(_convert(node.type), n.AsName(n.Name(node.name)) if node.name else None)


def _match(node: ast.Match) -> n.Other:
    return n.Other([_convert(part) for part in (node.subject, node.cases[0].guard) if part])


def _deleted(node: ast.Delete) -> n.Del:
    targets = node.targets
    return n.Del(_convert(targets[0]) if len(targets) == 1 else n.Tuple(_elements(targets)))


# By the name of the class, since some exist only in later Pythons.
_CONVERTERS: dict[str, Callable[[Any], n.CSTNode]] = {
    "Name": lambda x: n.Name(x.id),
    "Constant": _constant,
    "JoinedStr": lambda x: string(_parts(x)),
    "TemplateStr": lambda x: string(_parts(x)),
    "Attribute": lambda x: n.Attribute(_convert(x.value), n.Name(x.attr)),
    "Call": _call,
    "keyword": _keyword,
    "Subscript": _subscript,
    "Slice": lambda x: n.Slice(_convert(x.lower), _convert(x.upper), _convert(x.step)),
    "Starred": lambda x: n.StarredElement(_convert(x.value)),
    "List": lambda x: n.List(_elements(x.elts)),
    "Tuple": lambda x: n.Tuple(_elements(x.elts)),
    "Set": lambda x: n.Set(_elements(x.elts)),
    "Dict": _dict,
    "ListComp": lambda x: _comprehension(n.ListComp, x),
    "SetComp": lambda x: _comprehension(n.SetComp, x),
    "GeneratorExp": lambda x: _comprehension(n.GeneratorExp, x),
    "DictComp": _dict_comprehension,
    "BinOp": lambda x: n.BinaryOperation(_convert(x.left), _operator(x.op), _convert(x.right)),
    "BoolOp": _boolean,
    "UnaryOp": lambda x: n.UnaryOperation(_operator(x.op), _convert(x.operand)),
    "Compare": _comparison,
    "IfExp": lambda x: n.IfExp(_convert(x.test), _convert(x.body), _convert(x.orelse)),
    "NamedExpr": lambda x: n.NamedExpr(_convert(x.target), _convert(x.value)),
    "Await": lambda x: n.Await(_convert(x.value)),
    "Yield": lambda x: n.Yield(_convert(x.value)),
    "YieldFrom": lambda x: n.Yield(n.From(_convert(x.value))),
    "Lambda": lambda x: n.Lambda(_parameters(x.args), _convert(x.body)),
    "Expr": lambda x: n.Expr(_convert(x.value)),
    "Return": lambda x: n.Return(_convert(x.value)),
    "Assign": lambda x: n.Assign(
        [n.AssignTarget(_convert(t)) for t in x.targets], _convert(x.value)
    ),
    "AnnAssign": lambda x: n.AnnAssign(
        _convert(x.target), n.Annotation(_convert(x.annotation)), _convert(x.value)
    ),
    "AugAssign": lambda x: n.AugAssign(
        _convert(x.target), _AUGMENTED.get(type(x.op), n.Operator)(), _convert(x.value)
    ),
    "Delete": _deleted,
    "Pass": lambda x: n.Pass(),
    "Continue": lambda x: n.Continue(),
    "Break": lambda x: n.Break(),
    "If": lambda x: n.If(_convert(x.test)),
    "While": lambda x: n.While(_convert(x.test)),
    "For": lambda x: n.For(_convert(x.target), _convert(x.iter)),
    "With": lambda x: n.With([*map(_with_item, x.items)]),
    "Try": lambda x: _convert(x.handlers[0]),
    "ExceptHandler": _handler,
    "Match": _match,
    "FunctionDef": _function,
    "ClassDef": lambda x: n.ClassDef([*map(_positional, x.bases)], [*map(_convert, x.keywords)]),
}
_CONVERTERS |= {f"Async{name}": _CONVERTERS[name] for name in ("For", "With", "FunctionDef")}
_CONVERTERS["TryStar"] = _CONVERTERS["Try"]
