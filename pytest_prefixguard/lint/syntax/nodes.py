"""The nodes of a statement's tree. They have libcst's names and shapes, without the layout.

libcst takes 80 ms to import and parses several times slower than `ast`. So trees come from `ast`
(from_ast.py), and from libcst only for syntax that the running Python lacks (from_libcst.py).
Nodes compare by identity, and are never changed once built.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, TypeVar, dataclass_transform

_T = TypeVar("_T")


class Extent(Protocol):
    """As in `ast`: lines count from 1, and columns are in UTF-8 bytes."""

    lineno: int
    col_offset: int
    end_lineno: int
    end_col_offset: int


@dataclass_transform(eq_default=False)
def _node(kind: type[_T]) -> type[_T]:
    kind.__doc__ = kind.__doc__ or kind.__name__  # or `dataclass` spends long on making one up
    return dataclass(eq=False, repr=False)(kind)


class CSTNode:
    __match_args__: ClassVar[tuple[str, ...]] = ()
    extent: Extent | None = None

    def deep_equals(self, other: object) -> bool:
        return _equal(self, other)


def _equal(one: object, other: object) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, CSTNode):
        return all(_equal(getattr(one, name), getattr(other, name)) for name in one.__match_args__)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    return one == other


class BaseExpression(CSTNode): ...


class BaseString(BaseExpression): ...


class BaseNumber(BaseExpression): ...


@_node
class Name(BaseExpression):
    value: str


@_node
class SimpleString(BaseString):
    """Adjacent strings are one node."""

    evaluated_value: str


@_node
class FormattedStringText(CSTNode):
    value: str


@_node
class FormattedStringExpression(CSTNode):
    expression: BaseExpression
    format_spec: Sequence[CSTNode] | None


@_node
class FormattedString(BaseString):
    """An f-string or t-string that has a field, with the strings beside it."""

    parts: Sequence[CSTNode]


@_node
class Integer(BaseNumber):
    evaluated_value: int


@_node
class Float(BaseNumber):
    evaluated_value: float


@_node
class Attribute(BaseExpression):
    value: BaseExpression
    attr: Name


@_node
class Arg(CSTNode):
    value: BaseExpression
    keyword: Name | None = None
    star: str = ""


@_node
class Call(BaseExpression):
    func: BaseExpression
    args: Sequence[Arg]


@_node
class Index(CSTNode):
    value: BaseExpression


@_node
class Slice(CSTNode):
    lower: BaseExpression | None
    upper: BaseExpression | None
    step: BaseExpression | None


@_node
class SubscriptElement(CSTNode):
    slice: Index | Slice


@_node
class Subscript(BaseExpression):
    value: BaseExpression
    slice: Sequence[SubscriptElement]


@_node
class BaseElement(CSTNode):
    value: BaseExpression


class Element(BaseElement): ...


class StarredElement(BaseElement, BaseExpression): ...


@_node
class List(BaseExpression):
    elements: Sequence[BaseElement]


@_node
class Tuple(BaseExpression):
    elements: Sequence[BaseElement]


@_node
class Set(BaseExpression):
    elements: Sequence[BaseElement]


@_node
class DictElement(CSTNode):
    key: BaseExpression
    value: BaseExpression


@_node
class StarredDictElement(CSTNode):
    value: BaseExpression


@_node
class Dict(BaseExpression):
    elements: Sequence[DictElement | StarredDictElement]


@_node
class CompIf(CSTNode):
    test: BaseExpression


@_node
class CompFor(CSTNode):
    target: BaseExpression
    iter: BaseExpression
    ifs: Sequence[CompIf]
    inner_for_in: CompFor | None


@_node
class BaseSimpleComp(BaseExpression):
    elt: BaseExpression
    for_in: CompFor


class ListComp(BaseSimpleComp): ...


class SetComp(BaseSimpleComp): ...


class GeneratorExp(BaseSimpleComp): ...


@_node
class DictComp(BaseExpression):
    key: BaseExpression
    value: BaseExpression
    for_in: CompFor


@_node
class BinaryOperation(BaseExpression):
    left: BaseExpression
    operator: Operator
    right: BaseExpression


@_node
class BooleanOperation(BaseExpression):
    left: BaseExpression
    operator: Operator
    right: BaseExpression


@_node
class UnaryOperation(BaseExpression):
    operator: Operator
    expression: BaseExpression


@_node
class ComparisonTarget(CSTNode):
    operator: Operator
    comparator: BaseExpression


@_node
class Comparison(BaseExpression):
    left: BaseExpression
    comparisons: Sequence[ComparisonTarget]


@_node
class IfExp(BaseExpression):
    test: BaseExpression
    body: BaseExpression
    orelse: BaseExpression


@_node
class NamedExpr(BaseExpression):
    target: BaseExpression
    value: BaseExpression


@_node
class Await(BaseExpression):
    expression: BaseExpression


@_node
class From(CSTNode):
    item: BaseExpression


@_node
class Yield(BaseExpression):
    value: BaseExpression | From | None


@_node
class Annotation(CSTNode):
    annotation: BaseExpression


@_node
class Param(CSTNode):
    name: Name
    annotation: Annotation | None
    default: BaseExpression | None


@_node
class Parameters(CSTNode):
    params: Sequence[Param]
    kwonly_params: Sequence[Param]
    posonly_params: Sequence[Param]


@_node
class Lambda(BaseExpression):
    params: Parameters
    body: BaseExpression


@_node
class Other(BaseExpression):
    """Any expression or statement that no flow passes through, with the expressions in it."""

    inner: Sequence[CSTNode]


@_node
class Expr(CSTNode):
    value: BaseExpression


@_node
class Return(CSTNode):
    value: BaseExpression | None


@_node
class AssignTarget(CSTNode):
    target: BaseExpression


@_node
class Assign(CSTNode):
    targets: Sequence[AssignTarget]
    value: BaseExpression


@_node
class AnnAssign(CSTNode):
    target: BaseExpression
    annotation: Annotation
    value: BaseExpression | None


@_node
class AugAssign(CSTNode):
    target: BaseExpression
    operator: Operator
    value: BaseExpression


@_node
class Del(CSTNode):
    target: BaseExpression


class Pass(CSTNode): ...


class Continue(CSTNode): ...


class Break(CSTNode): ...


@_node
class If(CSTNode):
    test: BaseExpression


@_node
class While(CSTNode):
    test: BaseExpression


@_node
class For(CSTNode):
    target: BaseExpression
    iter: BaseExpression


@_node
class AsName(CSTNode):
    name: BaseExpression


@_node
class WithItem(CSTNode):
    item: BaseExpression
    asname: AsName | None


@_node
class With(CSTNode):
    items: Sequence[WithItem]


@_node
class ExceptHandler(CSTNode):
    type: BaseExpression | None
    name: AsName | None


@_node
class Decorator(CSTNode):
    decorator: BaseExpression


@_node
class FunctionDef(CSTNode):
    params: Parameters
    returns: Annotation | None


@_node
class ClassDef(CSTNode):
    bases: Sequence[Arg]
    keywords: Sequence[Arg]


class Operator(CSTNode):
    """Itself, it stands for each operator that has no class below."""


class Add(Operator): ...


class Subtract(Operator): ...


class Multiply(Operator): ...


class Divide(Operator): ...


class FloorDivide(Operator): ...


class Modulo(Operator): ...


class BitAnd(Operator): ...


class BitOr(Operator): ...


class BitXor(Operator): ...


class AddAssign(Operator): ...


class SubtractAssign(Operator): ...


class BitOrAssign(Operator): ...


class And(Operator): ...


class Or(Operator): ...


class Not(Operator): ...


class Minus(Operator): ...


class Equal(Operator): ...


class NotEqual(Operator): ...


class LessThan(Operator): ...


class LessThanEqual(Operator): ...


class GreaterThan(Operator): ...


class GreaterThanEqual(Operator): ...


class Is(Operator): ...


class IsNot(Operator): ...


class In(Operator): ...


class NotIn(Operator): ...
