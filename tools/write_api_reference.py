"""Write docs/api.md from the signatures and docstrings of the public names."""

import dataclasses
import inspect
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import mapkit

PAGE = Path(__file__).parents[1] / "docs/api.md"
INTERNAL = ("tally", "inherit", "set")
HEAD = """# API reference

Every public name, with the first line of its docstring; `help(name)` gives the rest. Every model also has
`.save(path)`, `.classes`, `.threshold`, `.dpi`, `.name`, `.preset` and `.training`.
"""


def reference() -> str:
    modules = [mapkit, *(value for _, value in public(mapkit) if isinstance(value, ModuleType))]
    return HEAD + "".join(f"\n## {module.__name__}\n\n" + "".join(entries(module)) for module in modules)


def public(module: ModuleType) -> list[tuple[str, Any]]:
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
    return [(name, getattr(module, name)) for name in sorted(getattr(module, "__all__", own)) if name[0] != "_"]


def entries(module: ModuleType) -> Iterator[str]:
    for name, value in public(module):
        if isinstance(value, dict):
            yield f"- `{name}`: {', '.join(f'`{key!r}`' for key in value)}\n"
        elif callable(value):
            yield line(name, value)
        # A widget's methods are its buttons.
        if inspect.isclass(value):
            for member, what in vars(value).items():
                is_attribute = isinstance(what, property | cached_property)
                is_method = inspect.isfunction(what) and module is not mapkit.widgets and member not in INTERNAL
                if member[0] != "_" and (is_attribute or is_method):
                    yield "  " + line(f".{member}", what)


def line(name: str, value: Any) -> str:
    is_made_by_users = not inspect.isclass(value) or ("__init__" in vars(value) and not dataclasses.is_dataclass(value))
    if callable(value) and is_made_by_users:
        parameters = [one.replace(annotation=one.empty) for one in inspect.signature(value).parameters.values()]
        shown = [str(one) if len(str(one)) < 40 else f"{one.name}=..." for one in parameters if one.name != "self"]
        name += f"({', '.join(shown)})"
    return f"- `{name}`: {inspect.getdoc(value).splitlines()[0]}\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
