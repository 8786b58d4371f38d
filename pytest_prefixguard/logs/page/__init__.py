"""Self-contained HTML pages. The user's text goes through Jinja's escaping, never into a chart."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pytest_prefixguard.config import ConfigError
from pytest_prefixguard.logs import terms, wording
from pytest_prefixguard.outputs import PAGE


def write_page(path: Path, template: str, *, quotes_prompts: bool, **content: Any) -> None:
    environment = Environment(
        loader=PackageLoader(__name__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=wording.counted, sentence=terms.sentence)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script, style = (
        files(__name__).joinpath(n).read_text("utf-8") for n in ("views.js", "page.css")
    )
    page = environment.get_template(template).render(
        style=Markup(style),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        **content,
    )
    try:
        PAGE.write(path, page.encode(errors="backslashreplace"), private=quotes_prompts)
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror or error}") from None
