"""The pages that are filled in on the server. Whatever a user wrote is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined

_PAGES = Environment(loader=PackageLoader("readerstudy", "pages"), autoescape=True, undefined=StrictUndefined)


def render(page: str, **values: object) -> str:
    return _PAGES.get_template(page).render(**values)
