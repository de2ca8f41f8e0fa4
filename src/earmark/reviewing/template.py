"""The page's HTML, with its style and its scripts inside it."""

from importlib.resources import files
from string import punctuation
from urllib.parse import quote

import jinja2

_UNQUOTED = " " + "".join(set(punctuation) - set("%#"))


def render(*, title: str, **content: object) -> str:
    assets = files("earmark.reviewing") / "assets"
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    modules = {
        f"earmark/{file.name}": _as_address(file.read_text("utf-8"))
        for file in sorted(assets.iterdir(), key=str)
        if file.name.endswith(".js")
    }
    template = environment.from_string((assets / "page.html").read_text("utf-8"))
    return template.render(title=title, style=(assets / "page.css").read_text("utf-8"), modules=modules, **content)


def _as_address(module: str) -> str:
    """A page on disk cannot load modules from files, so an import map holds them. There, no path can be relative."""
    return "data:text/javascript;charset=utf-8," + quote(module.replace(' from "./', ' from "earmark/'), _UNQUOTED)
