"""The option of the commands that can run on many machines."""

from typing import Annotated

from typer import Option

Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Run on the Dask cluster at tcp://HOST:PORT. It gets your inputs and can run code here, "
        "so it must be your own.",
    ),
]
