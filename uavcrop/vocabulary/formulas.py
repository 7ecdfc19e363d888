"""Arithmetic over the bands, as a user types it. It is parsed, and never run as code."""

from __future__ import annotations

import ast
import math
import operator
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from uavcrop.runtime.errors import InputError, require
from uavcrop.vocabulary.bands import LETTERS, REFLECTIVE, SPELLINGS

MAX_CHARACTERS = 500  # also keeps the parser's depth small
SIGNS = str.maketrans({"^": "**", "×": "*", "·": "*", "÷": "/", "−": "-", "（": "(", "）": ")"})

Term = Any
"""A number, a numpy array or a torch tensor."""


def _library(term: Term) -> Any:
    """numpy or torch, whichever the term is of. Neither is imported here."""
    return math if isinstance(term, float) else sys.modules[type(term).__module__]


def _bounded(which: Callable[..., float], side: str) -> Callable[[Term, Term], Term]:
    def apply(first: Term, second: Term) -> Term:
        if isinstance(first, float):
            first, second = second, first
        return which(first, second) if isinstance(first, float) else first.clip(**{side: second})

    return apply


OPERATORS: dict[type, Callable[..., Term]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FUNCTIONS: dict[tuple[str, int], Callable[..., Term]] = {
    ("abs", 1): abs,
    ("sqrt", 1): lambda term: _library(term).sqrt(term),
    ("exp", 1): lambda term: _library(term).exp(term),
    ("ln", 1): lambda term: _library(term).log(term),
    ("log10", 1): lambda term: _library(term).log10(term),
    ("min", 2): _bounded(min, "max"),
    ("max", 2): _bounded(max, "min"),
}
"""By name and number of arguments. There is no `log`, which means another in Excel than in R."""


@dataclass(frozen=True)
class Step:
    """An operation, and what it is applied to."""

    apply: Callable[..., Term]
    operands: tuple[Step | str | float, ...]
    """Further steps, the names of bands, or numbers."""


@dataclass(frozen=True)
class Formula:
    """A user's index."""

    text: str
    """In one spelling, so that two tables' formulas can be compared."""
    bands: tuple[str, ...]
    """Those that it reads."""
    root: Step | str

    def __call__(self, **bands: Term) -> Term:
        """The index of every pixel. It is NaN where the arithmetic has no answer."""
        index = _value(self.root, bands)
        return index + (index - index)  # infinity less itself is NaN


@lru_cache
def parse_formula(typed: str) -> Formula:
    """The formula that was `typed`, or an InputError that says what is wrong with it."""
    require(len(typed) <= MAX_CHARACTERS, f"A formula may have {MAX_CHARACTERS} characters.")
    try:
        tree = ast.parse(" ".join(typed.lower().translate(SIGNS).split()), mode="eval").body
        bands: list[str] = []
        root = _step(tree, bands)
    except (SyntaxError, ValueError, ArithmeticError, TypeError, RecursionError) as error:
        raise InputError(
            f"{typed!r} is no formula. Write one such as (nir - red) / (nir + red + 0.16), with "
            "a point in decimals and * for every product."
        ) from error
    if isinstance(root, float):
        raise InputError(f"The formula {typed!r} names no band.")
    return Formula(ast.unparse(tree), tuple(dict.fromkeys(bands)), root)


def _step(node: ast.expr, bands: list[str]) -> Step | str | float:
    """Notes the `bands` that it meets, and gives them their usual names."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.Name(id=word):
            node.id = _band_called(word)
            bands.append(node.id)
            return node.id
        case ast.BinOp(left, sign, right) if type(sign) in OPERATORS:
            apply, parts = OPERATORS[type(sign)], [left, right]
        case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
            apply, parts = OPERATORS[type(sign)], [operand]
        case ast.Call(ast.Name(id=word), parts, []) if (word, len(parts)) in FUNCTIONS:
            apply = FUNCTIONS[word, len(parts)]
        case _:
            functions = ", ".join(name for name, _ in FUNCTIONS)
            raise InputError(
                f"A formula cannot hold {ast.unparse(node)!r}. Use bands, numbers, + - * / ^, "
                f"and {functions}."
            )
    operands = tuple(_step(part, bands) for part in parts)
    is_number = all(isinstance(operand, float) for operand in operands)
    return float(apply(*operands)) if is_number else Step(apply, operands)


def _band_called(word: str) -> str:
    spelt = (band for band in REFLECTIVE if re.fullmatch(SPELLINGS[band], word.replace("_", " ")))
    band = (LETTERS | {"n": "nir"}).get(word) or next(spelt, word)
    require(
        band in REFLECTIVE,
        f"A formula names {word!r}, which is no band. Use {', '.join(REFLECTIVE)}.",
    )
    return band


def _value(step: Step | str | float, bands: Mapping[str, Term]) -> Term:
    if isinstance(step, Step):
        return step.apply(*(_value(operand, bands) for operand in step.operands))
    return bands[step] if isinstance(step, str) else step
