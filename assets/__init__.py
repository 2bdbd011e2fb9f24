"""The stylesheet, the help pages, the findings' texts and the example scripts."""

from importlib import resources


def read_asset(path: str) -> str:
    return resources.files(__name__).joinpath(path).read_text(encoding="utf-8")
