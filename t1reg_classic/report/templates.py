"""The pages' templates. Jinja2 escapes every value that is not marked safe."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined


@cache
def _environment() -> Environment:
    loader = PackageLoader(__package__, "assets")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, auto_reload=False)


def render(template: str, /, **values: object) -> str:
    """Fill assets/`template`. It takes in styles and scripts by `include`, and data by `tojson`."""
    return _environment().get_template(template).render(values)
