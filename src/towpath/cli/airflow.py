"""`towpath export airflow`."""

from pathlib import Path

from towpath.cli.connection import connect
from towpath.cli.output import say
from towpath.errors import Conflict, Invalid


def export_dags(name: str | None, folder: Path | None, options: dict[str, str]) -> None:
    if not name:
        raise Invalid("Say which workflow: towpath export airflow NAME")
    with connect() as client:
        exported = client.export_airflow(name, **options)
    if folder is None:
        print(exported.text, end="")
    else:
        path = folder / exported.file
        if path.exists() and path.read_text(encoding="utf-8") != exported.text:
            raise Conflict(f"{path} exists and differs, perhaps by someone's edits. Remove it first.")
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(exported.text, encoding="utf-8")
        say(f"Wrote {path}.")
    if exported.note:
        say(exported.note)
