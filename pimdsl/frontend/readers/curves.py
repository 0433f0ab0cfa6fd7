"""Functions of one number that have no instruction, out of those that have.

Each keeps its relative precision near zero, and has no step that overflows early.
"""

from math import log

from xdsl.ir import SSAValue

from pimdsl.dialects import onnx
from pimdsl.frontend.node import Node, Reader
from pimdsl.frontend.readers.terms import Term, formula
from pimdsl.ir.shapes import require

_LARGEST_TO_SQUARE = 1e18
"""Its square fits float32."""

_STEEPEST = 3e38
"""The tanh of a number times this is its sign. Unlike a Sign, it joins an integer table."""

_NO_FLOAT64 = "not supported on float64, whose values next to -1 would become -1"


def _expm1(x: Term) -> Term:
    """exp(x) - 1, with no subtraction that could cancel."""
    return (x * 0.5).tanh() * (x.exp() + 1)


def _log1p(x: Term, small: Term | None = None) -> Term:
    """log(1 + x), plus what rounding took from 1 + x. That matters only where x is small."""
    small = small or x.clip(-0.5, 1)
    return (x + 1).log() + (small - (small + 1 - 1))


def _softplus(x: Term) -> Term:
    power = (-abs(x)).exp()
    return x.max(0) + _log1p(power, small=power)


def _elu(x: Term, alpha: float) -> Term:
    return x.max(0) + _expm1(x.min(0)) * alpha


def _celu(x: Term, alpha: float) -> Term:
    require(alpha, "alpha cannot be 0")
    return x.max(0) + _expm1(x.min(0) / alpha) * alpha


def _sin(x: Term) -> Term:
    return x.apply(onnx.SinOp)


def _cos(x: Term) -> Term:
    """Not sin(x + pi / 2), whose sum is rounded: at x = 4096, by up to 2e-4."""
    return 1 - _sin(x * 0.5) ** 2 * 2


def _tan(x: Term) -> Term:
    """Near a pole, only sin(2x) / 2 sin(x) gives the cosine to full precision.

    That is 0 / 0 at zero, so `_cos` is mixed in, with a weight that counts only there.
    """
    sine, weight = _sin(x), 1e-10
    return sine * (sine**2 + weight) / (sine * _sin(x * 2) * 0.5 + _cos(x) * weight)


def _cosh(x: Term) -> Term:
    return (x - log(2)).exp() + (-log(2) - x).exp()


def _angle(sine: Term, cosine: Term) -> Term:
    """For a cosine from 0 up. A guess is within 0.01, and adding the sine of its error cubes that.

    The guess is a parabola through angle / sine at the cosines 0, 1/2 and 1.
    """
    guess = sine * ((cosine * 0.3048 - 0.8756) * cosine + 1.5708)
    return guess + (sine * _cos(guess) - cosine * _sin(guess))


def _atan(x: Term) -> Term:
    x = x.clip(-_LARGEST_TO_SQUARE, _LARGEST_TO_SQUARE)
    cosine = (x**2 + 1) ** -0.5
    return _angle(x * cosine, cosine)


def _asin(x: Term) -> Term:
    return _angle(x, ((1 - x) * (x + 1)) ** 0.5)


def _acos(x: Term) -> Term:
    """Twice its half."""
    return _angle((0.5 - x * 0.5) ** 0.5, (x * 0.5 + 0.5) ** 0.5) * 2


def _asinh(x: Term) -> Term:
    """log(|x| + sqrt(x * x + 1)), with the sign of x."""
    size, sign = abs(x), (x * _STEEPEST).tanh()
    near = size.min(_LARGEST_TO_SQUARE)
    return _log1p(size + size * (near / ((near**2 + 1) ** 0.5 + 1))) * sign


def _acosh(x: Term) -> Term:
    return _asinh(((x - 1) * 0.5) ** 0.5) * 2


def _read_log1p(node: Node) -> SSAValue:
    require(node.dtype(0) != "float64", f"is {_NO_FLOAT64}")
    return _log1p(Term.input(node)).value


READERS = {
    "Expm1": Reader(formula(_expm1)),
    "Log1p": Reader(_read_log1p, note=_NO_FLOAT64),
    "Softplus": Reader(formula(_softplus)),
    "Mish": Reader(formula(lambda x: x * _softplus(x).tanh())),
    "Elu": Reader(formula(_elu, alpha=1.0)),
    "Celu": Reader(formula(_celu, alpha=1.0)),
    "Selu": Reader(
        formula(lambda x, alpha, gamma: _elu(x, alpha) * gamma, alpha=1.67326319, gamma=1.05070102)
    ),
    "Cos": Reader(formula(_cos)),
    "Tan": Reader(formula(_tan)),
    "Cosh": Reader(formula(_cosh)),
    "Sinh": Reader(formula(lambda x: x.tanh() * _cosh(x))),
    "Asin": Reader(formula(_asin)),
    "Acos": Reader(formula(_acos)),
    "Atan": Reader(formula(_atan)),
    "Asinh": Reader(formula(_asinh)),
    "Acosh": Reader(formula(_acosh)),
    "Atanh": Reader(formula(lambda x: (_log1p(x) - _log1p(-x)) * 0.5)),
}
