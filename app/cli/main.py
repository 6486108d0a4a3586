"""The `classmark` command. Each verb imports what it needs when it runs, so that help is instant."""

import atexit
import errno
import gc
import io
import sys
from importlib import import_module
from typing import Any

import click

from classmark.engine.errors import ClassmarkError

MODULE_OF_VERB = {
    "demo": "local",
    "cluster": "local",
    "discover": "discover",
    "train": "train",
    "classify": "classify",
    "explain": "explain",
    "inspect": "explain",
    "attach": "binding",
    "detach": "binding",
    "status": "binding",
    "ingest": "ingest",
    "backfill": "ingest",
    "reorganize": "ingest",
    "serve": "serve",
    "calibrate": "search",
    "pin": "search",
    "search": "search",
    "route": "route",
    "match": "classify",
    "evaluate": "evaluate",
}


class Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULE_OF_VERB)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULE_OF_VERB:
            return None
        command: click.Command = getattr(import_module(f"classmark.cli.{MODULE_OF_VERB[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not exist in the locale's encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except ClassmarkError as error:
            raise click.ClickException(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:  # as under `| head`, which click ends quietly
                raise
            raise click.ClickException(f"{error}. The command did not finish.") from None


@click.group(cls=Verbs, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="classmark")
def main() -> None:
    """Classify documents as they are indexed, and search only the relevant classes."""
    atexit.register(gc.freeze)  # or collecting the libraries' objects at exit takes a fifth of a short run
