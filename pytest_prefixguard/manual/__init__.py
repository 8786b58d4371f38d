"""The pages that `prefixguard explain` prints. `docs/` holds copies, which a test keeps current."""

from importlib.resources import files


def read_text(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
