"""The Job step's fields: their words, and how their text becomes a setting and back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rankwizard.job.values import join_command, parse_procs, split_command
from rankwizard.launchers import Launcher


@dataclass(frozen=True)
class Field:
    setting: str
    label: str
    placeholder: str
    hint: str
    parse: Callable[[str], Any] = str
    format: Callable[[Any], str] = str

    def value_of(self, text: str) -> Any:
        return self.parse(text.strip()) if text.strip() else None

    def text_of(self, value: Any) -> str:
        return "" if value is None else self.format(value)


def job_fields(launcher: Launcher) -> dict[str, Field]:
    def parse_command(text: str) -> tuple[str, ...]:
        words = split_command(text)
        launcher.validate_command(words)
        return words

    fields = [
        Field(
            "command",
            "Script",
            "for example: train.py --lr 3e-4",
            "Your script and its arguments, without `python` or `torchrun`. No script yet? Ctrl+T takes a test job.",
            parse_command,
            join_command,
        ),
        Field(
            "workdir",
            "Folder",
            "the home folder",
            "The folder on each host in which the script starts, like ~/project.",
        ),
        Field("python", "Python", "as found in step 2", f"The path of a Python that has {launcher.framework_title}."),
        Field(
            "setup",
            "Set-up",
            "none; for example: conda activate train",
            "What you type after logging in, before you start a script. It runs first, in the home folder.",
        ),
        Field(
            "procs",
            "Ranks a host",
            "one for each chosen GPU, or 1",
            "How many copies of your script each host starts. Leave it empty unless you train on the CPU.",
            parse_procs,
        ),
    ]
    return {field.setting: field for field in fields}
