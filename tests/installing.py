"""Virtual environments for an installed copy."""

import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python, self.estimator = folder / "bin/python", folder / "bin/estimator"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        self._linked, self._seen = set(), set()

    def install(self, *arguments):
        pip = sys.executable, "-m", "pip", "--python", self.python
        call(*pip, "install", "--no-compile", *arguments)

    def link(self, requirements, extra=""):
        """Borrow just what pip would download for these, from the environment of the tests."""
        for requirement in map(Requirement, requirements):
            if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
                continue
            package = distribution(requirement.name)
            if package.name not in self._linked:
                self._linked.add(package.name)
                self._link_files(package)
            for wanted in ("", *requirement.extras):
                if (package.name, wanted) not in self._seen:
                    self._seen.add((package.name, wanted))
                    self.link(package.requires or (), wanted)

    def _link_files(self, package):
        for file in package.files:
            link = self.packages / file
            if file.parts[0] != ".." and not link.is_symlink():  # packages may share a file
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(file.locate())
