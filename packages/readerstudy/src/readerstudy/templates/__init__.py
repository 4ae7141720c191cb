"""Three protocols as `study.toml` files, with places for what differs from one study to the next."""

import json
import string
from enum import StrEnum
from importlib.resources import files


class Template(StrEnum):
    PROSTATE = "prostate"
    """Detection with and without explanations, then Likert ratings."""
    CLINICXAI = "clinicxai"
    """A utility score from 0 to 3 for every explanation of every case."""
    MRMC = "mrmc"
    """Confidence scores from every reader, on every case, in every arm."""


_SHARED = {
    "legend": "",
    "seed": 0,
    "methods": [],
    "positive": "",
    "synthetic": False,
    "source": "",
    "learning": 4,
    "taught": ["truth"],
}
_DEFAULTS: dict[Template, dict[str, object]] = {
    Template.PROSTATE: {"title": "Finding lesions", "readers": 10, "per_method": 4, "control": 5},
    Template.CLINICXAI: {"title": "Rating explanations", "readers": 3, "cases": 60, "taught": ["truth", "prediction"]},
    Template.MRMC: {"title": "Finding lesions", "readers": 5},
}


def fill(template: Template, **changes: object) -> str:
    """The text of a `study.toml`. `changes` set the template's places, such as `readers` or `seed`."""
    defaults = _SHARED | _DEFAULTS[template]
    if unknown := changes.keys() - defaults.keys():
        raise TypeError(f"The template {template} has no place named {min(unknown)!r}.")
    text = "".join((files(__name__) / f"{name}.toml").read_text(encoding="utf-8") for name in ("start", template))
    return string.Template(text).substitute({name: _toml(value) for name, value in (defaults | changes).items()})


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(inner)}" for key, inner in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
