"""A framework's private names may change in any release, so those that the guard relies on are checked."""

import inspect
from collections.abc import Mapping
from importlib.metadata import version
from pkgutil import resolve_name

from heedful.errors import HeedfulError


def require_internals(package: str, tested: str, needs: Mapping[str, tuple[str, ...]]) -> None:
    """`needs` maps each function, as `module:Class.method`, to the names that its code must use.

    An attribute that exists only on instances can be checked this way before there is any instance.
    """
    for function, names in needs.items():
        try:
            code = inspect.unwrap(resolve_name(function)).__code__
        except (ImportError, AttributeError):
            problem = f"{function} is missing"
        else:
            if not (missing := set(names) - {*code.co_names, *code.co_varnames, *code.co_cellvars}):
                continue
            problem = f"{function} does not use {', '.join(sorted(missing))}"
        raise HeedfulError(
            f"heedful cannot guard tools in {package} {version(package)}: {problem}. "
            f"Upgrade heedful, or install {package}=={tested}"
        )
