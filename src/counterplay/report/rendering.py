"""The one Jinja set-up. It escapes everything, so users' text stays text."""

import jinja2

from counterplay.core.errors import listed
from counterplay.core.options import with_options
from counterplay.core.text import amount, counted, gap_text, percent, rough


def template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("counterplay.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent,
        rough=rough,
        amount=amount,
        counted=counted,
        listed=listed,
        gap=gap_text,
        options=with_options,
    )
    return environment
