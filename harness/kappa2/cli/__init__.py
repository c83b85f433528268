"""The `kappa2` command. Each module here with a function `command` is the subcommand of its name.

Such a module imports the heavy parts inside `command`, which keeps `--help` quick.
"""

import sys
from importlib import import_module
from pkgutil import iter_modules

import typer

from kappa2_problems.errors import InputError

USAGE_STATUS = 2


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"kappa2 {import_module('kappa2').__version__}")
        raise typer.Exit


def _options(
    version: bool = typer.Option(False, "--version", callback=_version, is_eager=True, help="Show the version."),
) -> None:
    """Measure how many digits least-squares and GLM solvers get right."""


def application() -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_options)
    for module in iter_modules(__path__):
        if command := getattr(import_module(f"{__name__}.{module.name}"), "command", None):
            app.command(module.name)(command)
    return app


def main() -> None:
    for stream in (sys.stdout, sys.stderr):  # κ and × must not crash a terminal that cannot show them
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        application()(prog_name="kappa2")
    except InputError as error:
        from kappa2.report.blocks import printable

        typer.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(USAGE_STATUS)
