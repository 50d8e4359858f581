"""Set up .venv in this checkout, if need be, and run something in it.

python3 scripts/bootstrap.py demo       any estimator command
python3 scripts/bootstrap.py test       the quick tests, or all that are named; options go to pytest
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
QUICK_TESTS = ["-m", "not slow", "--numprocesses", "logical", "--maxprocesses", "8"]


def set_up(command: list, remedy: str) -> None:
    # Standard output is kept for the command's own result.
    if subprocess.call(command, stdout=sys.stderr):
        sys.exit(f"Set-up failed. {remedy}")


def install(extras: str) -> None:
    """Install the project with `extras`, unless that was done since pyproject.toml changed."""
    stamp = VENV / f"installed-{extras}"
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if PYTHON.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {VENV}. This happens once, and takes a few minutes.", file=sys.stderr)
    set_up(
        [sys.executable, "-m", "venv", VENV],
        "This Python cannot make a virtual environment. On Debian, install python3-venv.",
    )
    set_up(
        [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[{extras}]"],
        "Mend what pip reports above, and run this again.",
    )
    stamp.write_text(wanted)


def names_tests(word: str) -> bool:
    path = ROOT / word.partition("::")[0]
    return ROOT / "tests" in (path, *path.parents)


def main(arguments: list) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ctr-estimator needs Python 3.11 or later. Run this script with one.")
    if arguments[:1] == ["test"]:
        install("dev")
        named = any(map(names_tests, arguments[1:]))
        options = [*([] if named else QUICK_TESTS), *arguments[1:]]
        return subprocess.call([PYTHON, "-m", "pytest", *options], cwd=ROOT)
    install("postgres,trino")
    return subprocess.call([PYTHON.with_name("estimator"), *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
