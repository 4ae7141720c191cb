"""The `radxai` command."""

import pkgutil

import typer

from radxai import commands, studies
from radxai.arguments import study_command

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    help="Explainable, robust radiology AI. Research software, not a medical device.",
)
reproduce = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(reproduce, name="reproduce", help="Reproduce a paper.")
for command in (commands.predict, commands.audit, commands.export):
    app.command()(command)

for study in pkgutil.iter_modules(studies.__path__):
    reproduce.command(study.name.replace("_", "-"))(study_command(study.name))


def launch(study: str) -> None:
    """Run one study's command as the whole program."""
    typer.main.get_group(reproduce).commands[study]()
