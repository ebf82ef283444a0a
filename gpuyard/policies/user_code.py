"""Importing a user's `module:function` or `file.py:function`.

Python knows a module by its name alone, and two experiments' folders tend to use the same names.
So whenever a policy is loaded or called, its own folder's modules take over the names that they
share with another policy's.
"""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from gpuyard.errors import InputError

# For each policy folder, the modules that are out of `sys.modules`. The last folder is in use.
_set_aside: dict[Path, dict[str, ModuleType]] = {}


def import_function(
    name: str, module: str, function: str
) -> tuple[Callable[..., Any], Path | None]:
    """The function and its file. As `python -m` does, this looks in the working folder too."""
    try:
        if module.endswith(".py"):
            home = _import_file(Path(module).resolve(strict=True))
        else:
            use_folder(Path.cwd())
            home = importlib.import_module(module)
        found: Any = functools.reduce(getattr, function.split("."), home)
    except Exception as error:  # the user's module may raise anything
        raise InputError(f"{name}: cannot be loaded: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise InputError(f"{name}: {function} is not a function")
    file = getattr(home, "__file__", None)
    return found, Path(file) if file else None


def folder_in_use() -> Path | None:
    return next(reversed(_set_aside), None)


def use_folder(folder: Path) -> None:
    """Make `import` find this folder's modules before those of any other policy's folder."""
    if folder == folder_in_use():
        return
    ours = _set_aside.pop(folder, {})
    names = {path.stem for path in folder.glob("*")}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in names and (owner := _folder_of(name, module)) in _set_aside:
            _set_aside[owner][name] = sys.modules.pop(name)
    sys.modules.update(ours)
    _set_aside[folder] = {}
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]


def _folder_of(name: str, module: ModuleType) -> Any:
    """The entry of `sys.path` in which a module was found."""
    place = next(iter(getattr(module, "__path__", ())), getattr(module, "__file__", None))
    parents = Path(place or "").parents
    return parents[depth] if (depth := name.count(".")) < len(parents) else None


def _import_file(path: Path) -> ModuleType:
    use_folder(path.parent)
    # The file's own name may be taken, as by the standard library's `random`.
    for name in (path.stem, f"{path.stem}_{abs(hash(path))}"):
        if name not in sys.modules:
            break
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
    spec: Any = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
