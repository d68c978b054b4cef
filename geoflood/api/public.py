"""What makes a function public: messages that name keywords, and documented options."""

import inspect
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from geoflood.errors import GeofloodError, emit_warning, handling_warnings
from geoflood.spec.keywords import with_keywords
from geoflood.spec.options import OPTIONS

F = TypeVar("F", bound=Callable[..., Any])

_PLACEHOLDER = "{options}"


def public(function: F) -> F:
    """Make a function's errors and warnings name keywords, and complete its docstring."""

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            with handling_warnings(lambda message: emit_warning(with_keywords(message))):
                return function(*arguments, **keywords)
        except GeofloodError as error:
            error.args = (with_keywords(str(error)),)
            raise

    return with_option_docs(cast(F, call))


def with_option_docs(target: F) -> F:
    """Replace {options} in a docstring by the declared options that it does not describe itself."""
    if target.__doc__ and _PLACEHOLDER in target.__doc__:
        text = inspect.cleandoc(target.__doc__)
        names = (name for name in inspect.signature(target).parameters if name in OPTIONS)
        entries = (_entry(name) for name in names if f"\n{name} : " not in text)
        target.__doc__ = text.replace(_PLACEHOLDER, "\n".join(entries))
    return target


def _entry(name: str) -> str:
    option = OPTIONS[name]
    default = "optional" if option.default is None else f"default {option.default!r}"
    text = textwrap.indent(textwrap.fill(option.help, 88), "    ")
    return f"{name} : {option.kind.python_type}, {default}\n{text}"
