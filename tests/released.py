"""Running a released version of the product, taken from this repository's history."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.doc_examples import ROOT

FORMAT_1 = "0727832"


def unpack(commit, folder):
    """Gives a function that runs that commit's `estimator` on a project."""
    archive = folder / "release.tar"
    if subprocess.run(["git", "archive", "-o", archive, commit], cwd=ROOT, check=False).returncode:
        pytest.skip(f"commit {commit} is not in this checkout's history")
    shutil.unpack_archive(archive, folder)
    (folder / "sql").rename(folder / "estimator/sql")

    def command(project, *arguments):
        words = [sys.executable, "-m", "estimator", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": str(folder)}
        subprocess.run(words, cwd=project.folder, env=environment, check=True)

    return command
