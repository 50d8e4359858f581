"""`estimator serve` on loopback, and the tools that call it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.servers.postgres import missing


@contextmanager
def listening(*arguments, program=sys.executable, **environment):
    """Runs the program with the arguments, and gives the URL that it announces."""
    command = [program, *map(str, arguments)]
    options = {"env": os.environ | environment, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **options) as process:
        try:
            line = process.stderr.readline()
            url = re.search(r"http://\S+", line)
            assert url, line + process.stderr.read()
            yield url[0]
        finally:
            process.terminate()
        log = process.stderr.read()
        assert "Traceback" not in log, log


def serving(project, *options, **environment):
    words = "-m", "estimator", "serve", "--config", project.config, "--port", 0
    return listening(*words, *options, **environment)


def node(folder, script):
    """What a module prints. NODE_PATH names the `node_modules` that `.ci/run` installs."""
    modules = Path(os.environ.get("NODE_PATH", ""))
    if not shutil.which("node") or not (modules / "@openfeature").exists():
        missing("Node, with OpenFeature's providers in NODE_PATH,")
    if not (link := folder / "node_modules").exists():
        link.symlink_to(modules.resolve())  # `import` ignores NODE_PATH
    (folder / "script.mjs").write_text(script, encoding="utf-8")
    return subprocess.check_output(["node", "script.mjs"], cwd=folder, encoding="utf-8", timeout=60)
