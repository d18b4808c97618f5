"""The one error that is shown without a traceback."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


class Failure(Exception):
    """Something that the user can fix."""


def run(command: Sequence[str | Path], cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Returns what the command printed, or fails with the end of it."""
    ended = subprocess.run(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    if ended.returncode != 0:
        name = " ".join(map(str, command[:3]))
        raise Failure(f"`{name}` failed:\n{last_lines(ended.stdout)}")
    return ended.stdout


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-20:])
