"""`estimator serve` under wrk, beside an empty handler: `python -m benchmarks.server`."""

import json
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import urlopen

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from estimator.server.running import listen, run
from estimator.serving import Allocations
from tests.project import Project, hour
from tests.servers.estimator import listening, serving

ARMS = [f"arm{number}" for number in range(20)]
FLAG = "/ofrep/v1/evaluate/flags/home"
ROUNDS, SECONDS, BODIES = 5, 4, 20_000
SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    local headers = {["Content-Type"] = "application/json"}
    requests[#requests + 1] = wrk.format("POST", nil, headers, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
"""


async def empty_handler(request):
    return Response()


async def empty_asgi(scope, receive, send):
    if scope["type"] == "http":
        await send({"type": "http.response.start", "status": 204})
        await send({"type": "http.response.body"})


# Each runs on the product's own uvicorn settings.
YARDSTICKS = {
    "starlette": Starlette(routes=[Route("/{path:path}", empty_handler, methods=["POST"])]),
    "asgi": empty_asgi,
}


def serve_nothing(name):
    with listen("127.0.0.1", 0) as listener:
        print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
        run(YARDSTICKS[name], listener)


def publications(folder, count):
    """A project, and copies of the published files of so many real runs."""
    project, rng = Project(folder), random.Random(0)
    for number in range(count):
        rows = [(hour(number), "home", arm, 1000, rng.randint(12, 28)) for arm in ARMS]
        project.write(f"events/{number}.csv", rows)
        project.run(until=hour(number + 1))
        shutil.copytree(folder / "published/bandit", folder / f"run{number}")
    return project, [folder / f"run{number}" for number in range(count)]


def load(project, url, bodies, seconds, runs=()):
    """Requests a second, and how many failed. Every half second, the next of `runs` goes live."""
    script, lines = project.folder / "post.lua", project.folder / "bodies.txt"
    script.write_text(SCRIPT)
    lines.write_text("".join(f"{json.dumps(body)}\n" for body in bodies))
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", "-s", script, url, "--", lines]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        turn = 0
        while runs and wrk.poll() is None:
            for file in runs[(turn := turn + 1) % len(runs)].iterdir():
                draft = shutil.copy(file, project.folder / "draft")
                Path(draft).replace(project.folder / "published/bandit" / file.name)
            time.sleep(0.5)
        output = wrk.stdout.read()
    errors = " ".join(re.findall(r"(?:Socket errors|3xx responses):(.*)", output))
    rate = float(re.search(r"Requests/sec:\s*([\d.]+)", output)[1])
    return rate, sum(map(int, re.findall(r"\d+", errors)))


def main():
    rng, keys = random.Random(0), [f"user-{number}" for number in range(BODIES)]
    contexts = [{"targetingKey": key} for key in keys]
    cases = {
        "OFREP, with a key": (FLAG, [{"context": context} for context in contexts]),
        "OFREP, with a key and 10 eligible": (
            FLAG,
            [{"context": context | {"eligible": rng.sample(ARMS, 10)}} for context in contexts],
        ),
        "`/v1/choose`, with a key": ("/v1/choose", [{"slot": "home", "key": key} for key in keys]),
    }
    print(
        "| 20 arms | Requests a second | Of an empty Starlette handler | Of bare uvicorn | Failed |"
    )
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        project, runs = publications(Path(folder), 3)
        with (
            serving(project, "--refresh-seconds", 1) as ours,
            listening("-m", "benchmarks.server", "starlette") as empty,
            listening("-m", "benchmarks.server", "asgi") as bare,
        ):
            for name, (path, bodies) in cases.items():
                rounds = [
                    (
                        *load(project, ours + path, bodies, SECONDS, runs),
                        *(load(project, url + path, bodies, SECONDS)[0] for url in (empty, bare)),
                    )
                    for _ in range(ROUNDS)
                ]
                rates, failures, *others = zip(*rounds, strict=True)
                rate = statistics.median(rates)
                ratios = " | ".join(f"{rate / statistics.median(other):.0%}" for other in others)
                print(f"| {name} | {rate:,.0f} | {ratios} | {sum(failures)} |")
            with urlopen(f"{ours}/health") as health:
                live = Allocations.load(project.config, refresh_seconds=None).run_id
                assert json.load(health)["run_id"] == live, "the server did not follow the runs"


if __name__ == "__main__":
    serve_nothing(sys.argv[1]) if sys.argv[1:] else main()
