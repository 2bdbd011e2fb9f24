"""Reads a script and the project's files that it imports, and runs none of them.

It stands alone, and runs in the job's Python, which knows the script's syntax and what is installed.
"""

from __future__ import annotations

import ast
import contextlib
import glob
import hashlib
import importlib.machinery
import importlib.util
import json
import os
import re
import sys
import warnings
from typing import Any, Iterator

# How sure it is that an import statement runs. A lower number is surer.
ALWAYS, IN_A_FUNCTION, GUARDED = range(3)

_MOST_FILES, _LARGEST_FILE, _MOST_MISSING = 500, 2 << 20, 5000
_CHANGES_IMPORTS = re.compile(rb"sys\.(?:path|modules|meta_path)\b|__path__|addsitedir|pip['\", ]+install|setup_root")
_INSTALLED = re.compile(r"/(?:site|dist)-packages/")


class Reader:
    def __init__(self, roots: list[str]) -> None:
        self._roots = tuple(map(_as_prefix, roots))
        # Python's own folder, and those that `pip install --target` has filled.
        filled = (entry for entry in sys.path[1:] if glob.glob(f"{glob.escape(entry)}/*.dist-info"))
        self._installed = tuple(map(_as_prefix, [os.path.dirname(os.__file__), *filled]))
        self._sureness: dict[str, int] = {}
        self._queue: list[tuple[str, str, int]] = []
        self._files: dict[str, dict[str, str]] = {}
        self._missing: dict[str, dict[str, Any]] = {}
        self._backends: set[str | None] = set()
        self._report: dict[str, Any] = {}

    def read_script(self, path: str) -> dict[str, Any]:
        self._add("__main__", path, ALWAYS)
        return self._read_all(path)

    def read_module(self, name: str) -> dict[str, Any]:
        self._follow(name, ALWAYS, "the command")
        self._follow(f"{name}.__main__", GUARDED, "the command")
        paths = {module: path for module, path, _ in self._queue}
        entry = paths.get(f"{name}.__main__") or paths.get(name)
        if entry:
            self._add(f"{name}.__main__" if f"{name}.__main__" in paths else name, entry, ALWAYS)
        return self._read_all(entry)

    def _read_all(self, entry: str | None) -> dict[str, Any]:
        for module, path, sureness in self._queue:
            with contextlib.suppress(OSError):
                self._read(module, path, sureness, path == entry)
        return {
            **self._report,
            "backend": self._backends.pop() if len(self._backends) == 1 else None,
            "files": self._files,
            "missing": sorted(self._missing.values(), key=lambda each: each["sureness"])[:_MOST_MISSING],
        }

    def _add(self, module: str, path: str, sureness: int) -> None:
        """A file is read again if a surer way to it turns up."""
        real = os.path.realpath(path)
        if sureness < self._sureness.get(real, GUARDED + 1):
            if len(self._sureness) < _MOST_FILES:
                self._sureness[real] = sureness
                self._queue.append((module, path, sureness))
            else:
                self._report["cut_short"] = True

    def _read(self, module: str, path: str, sureness: int, is_entry: bool) -> None:
        with open(path, "rb") as stream:
            source = stream.read(_LARGEST_FILE)
        digest = hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()[:16]
        self._files[module] = {"path": os.path.abspath(path), "digest": digest}
        # Python also runs zip files and compiled code.
        if len(source) == _LARGEST_FILE or b"\0" in source:
            return
        try:
            tree = ast.parse(source, path)
        except (SyntaxError, ValueError, RecursionError) as error:
            if isinstance(error, SyntaxError) and sureness == ALWAYS:
                self._report.setdefault("syntax_error", f"{_place(path, error.lineno)}: {error.msg}")
            return
        if _CHANGES_IMPORTS.search(source):
            self._report["changes_imports"] = True
        self._note_habits(tree, is_entry)
        package = module if os.path.basename(path) == "__init__.py" else module.rpartition(".")[0]
        for node, own in _imports(tree, ALWAYS, is_entry):
            # A helper's function may well never be called.
            level = max(sureness, GUARDED if own == IN_A_FUNCTION and not is_entry else own)
            place = _place(path, node.lineno)
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self._follow(alias.name, level, place)
                continue
            with contextlib.suppress(ImportError, ValueError):
                name = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                self._follow(name, level, place, [alias.name for alias in node.names])

    def _note_habits(self, tree: ast.AST, is_entry: bool) -> None:
        for node in ast.walk(tree):
            word = getattr(node, "attr", None) or getattr(node, "value", None)
            if isinstance(word, str) and re.fullmatch(r"cuda(:\d*)?|nccl", word):
                self._report["mentions_gpus"] = True
            if isinstance(node, ast.keyword) and (node.arg or "").endswith("num_workers"):
                self._report["has_workers"] = True
            if isinstance(node, ast.Call) and "init_process_group" in (
                getattr(node.func, "attr", None),
                getattr(node.func, "id", None),
            ):
                given = [*node.args[:1], *(each.value for each in node.keywords if each.arg == "backend")]
                literal = given[0].value if given and isinstance(given[0], ast.Constant) else None
                # A call in a helper may never be made, so it proves nothing.
                self._backends.add(literal.lower() if isinstance(literal, str) and is_entry else None)

    def _follow(self, name: str, sureness: int, place: str, members: list[str] | None = None) -> None:
        top, *rest = name.split(".")
        try:
            spec = None if top == "__main__" else importlib.util.find_spec(top)
        except (ImportError, ValueError):
            return
        if spec is None:
            if top != "__main__":
                self._miss(top, sureness, place)
            return
        folders = [folder for folder in spec.submodule_search_locations or () if self._is_own(folder)]
        if spec.origin and spec.origin.endswith(".py") and self._is_own(spec.origin):
            self._add(top, spec.origin, sureness)
        # Inside an installed package anything can happen at import, so only the project's own are followed.
        is_all_own = len(folders) == len(spec.submodule_search_locations or ())
        module = top
        for part in rest:
            module = f"{module}.{part}"
            if not folders:
                return
            inner = self._enter(module, folders, sureness)
            if inner is None:
                self._miss(module, sureness if is_all_own else GUARDED, place)
                return
            folders = inner
        for member in members or () if folders else ():
            if self._enter(f"{module}.{member}", folders, sureness) is None:
                self._miss(f"{module}.{member}", GUARDED, place)  # it may be a function or a class

    def _enter(self, module: str, folders: list[str], sureness: int) -> list[str] | None:
        """The folders of the submodule, if it is a package. None if it does not exist."""
        stems = [os.path.join(folder, module.rpartition(".")[2]) for folder in folders]
        for stem in stems:
            for path, inner in ((f"{stem}/__init__.py", [stem]), (f"{stem}.py", [])):
                if os.path.isfile(path):
                    self._add(module, path, sureness)
                    return inner
            if any(os.path.isfile(stem + suffix) for suffix in importlib.machinery.all_suffixes()):
                return []
        return [stem for stem in stems if os.path.isdir(stem)] or None

    def _is_own(self, path: str) -> bool:
        real = _as_prefix(path)
        return real.startswith(self._roots) and not (real.startswith(self._installed) or _INSTALLED.search(real))

    def _miss(self, name: str, sureness: int, place: str) -> None:
        if name not in self._missing or sureness < self._missing[name]["sureness"]:
            self._missing[name] = {"name": name, "sureness": sureness, "place": place}


def _as_prefix(path: str) -> str:
    return os.path.join(os.path.realpath(path), "")


def _place(path: str, line: int | None) -> str:
    return f"{os.path.basename(path)}, line {line}"


def _imports(node: ast.AST, sureness: int, is_entry: bool) -> Iterator[tuple[ast.Import | ast.ImportFrom, int]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (ast.Import, ast.ImportFrom)):
            yield child, sureness
        elif isinstance(child, (ast.FunctionDef, ast.AsyncFunctionDef)):
            yield from _imports(child, max(sureness, IN_A_FUNCTION), is_entry)
        elif isinstance(child, ast.If) and is_entry and _asks_if_main(child.test):
            yield from _imports(ast.Module(child.body, []), sureness, is_entry)
        elif not isinstance(child, ast.expr):
            yield from _imports(child, sureness if isinstance(child, ast.ClassDef) else GUARDED, is_entry)


def _asks_if_main(test: ast.expr) -> bool:
    return ast.dump(test) == ast.dump(ast.parse("__name__ == '__main__'", mode="eval").body)


def main(script: str | None, module: str | None) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    if script and os.path.isdir(script):
        script = os.path.join(script, "__main__.py")
    first = os.path.dirname(os.path.realpath(script)) if script else os.getcwd()
    sys.path.insert(0, first)
    reader = Reader([first, os.getcwd(), *filter(None, os.environ.get("PYTHONPATH", "").split(":"))])
    return reader.read_script(script) if script else reader.read_module(module or "")


if __name__ == "__main__":
    print(f"\n{sys.argv[1]} {json.dumps(main(*json.loads(sys.argv[2])))}")
