"""The official providers, and the examples of docs/server.md."""

import json
import re
import shutil
import subprocess
from urllib.parse import quote

from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

from estimator.serving.picking import Arms, visitor
from tests.doc_examples import code_blocks, read_page
from tests.servers.estimator import node
from tests.servers.postgres import missing

PAGE, DOCS_URL = "docs/server.md", "http://127.0.0.1:8080"


def cases(client):
    """Each flag, key and eligible arms, and the client's answer or the default."""
    asked = [
        (slot, f"利用者 {number}", eligible)
        for slot in [*client.slots, "elsewhere"]
        for number in range(4)
        for eligible in (None, ["b", "c", "広告"], [])
    ]
    answers = [list(client.choose(*case) or ("default", None, None))[:3] for case in asked]
    flags = [(quote(slot) if "%" in slot else slot, *rest) for slot, *rest in asked]
    assert len({arm for arm, *_ in answers}) == 5
    return flags, answers


def test_the_python_provider_agrees_with_the_client(site):
    api.set_provider_and_wait(OFREPProvider(site.url))
    for (flag, key, eligible), answer in zip(*cases(site.client), strict=True):
        context = EvaluationContext(key, {"eligible": eligible})
        got = api.get_client().get_string_details(flag, "default", context)
        assert [got.value, got.flag_metadata.get("probability")] == answer[:2]
        assert got.error_code == ("FLAG_NOT_FOUND" if flag == "elsewhere" else None)
        assert answer[2] is None or got.flag_metadata["run_id"] == answer[2]
        assert not got.flag_metadata.get("holdout")


def test_the_node_provider_agrees_with_the_client(site, tmp_path):
    flags, answers = cases(site.client)
    (example,) = code_blocks(PAGE, "js", "OpenFeature")
    script = f"""{example.replace(DOCS_URL, site.url)}
    for (const [flag, targetingKey, eligible] of {json.dumps(flags)}) {{
      const context = {{ targetingKey, eligible }};
      const got = await OpenFeature.getClient().getStringDetails(flag, "default", context);
      const {{ probability, run_id }} = got.flagMetadata;
      console.log(JSON.stringify([got.value, probability, probability && run_id]));
    }}"""
    first, *lines = node(tmp_path, script).splitlines()
    assert first.split() == list(map(str, site.client.choose("home", "user-17", {"a", "b"})[:3]))
    assert list(map(json.loads, lines)) == answers


def test_the_browser_provider_gets_every_flag_at_once(guarded, tmp_path):
    script = f"""
    import {{ OpenFeature }} from "@openfeature/web-sdk";
    import {{ OFREPWebProvider }} from "@openfeature/ofrep-web-provider";
    const headers = [["Authorization", "Bearer sesame"]];
    await OpenFeature.setContext({{ targetingKey: "u", device: "phone", country: "BR" }});
    const provider = new OFREPWebProvider({{ baseUrl: "{guarded.url}", headers }});
    await OpenFeature.setProviderAndWait(provider);
    const show = () => {{
      const {{ value, flagMetadata }} = OpenFeature.getClient().getStringDetails("home", "default");
      console.log(JSON.stringify([value, flagMetadata.probability]));
    }};
    show();
    await OpenFeature.setContext({{ targetingKey: "u", device: "desk", eligible: [] }});
    show();
    await OpenFeature.close();"""
    served, unfilled = map(json.loads, node(tmp_path, script).splitlines()[-2:])
    assert served == list(guarded.client.choose("home|phone|BR", "u")[:2])
    assert unfilled == ["default", None]


def test_the_python_and_curl_examples_run(site, capsys):
    choice = site.client.choose("home", "user-17", {"a", "b"})
    exec(code_blocks(PAGE, "python")[0].replace(DOCS_URL, site.url), {})
    assert capsys.readouterr().out.split() == list(map(str, choice[:3]))
    if not shutil.which("curl"):
        missing("curl")
    commands = code_blocks(PAGE, "sh", "Plain JSON")[0].replace(DOCS_URL, site.url).splitlines()
    answers = [json.loads(subprocess.check_output(line, shell=True)) for line in commands]
    shown = map(json.loads, code_blocks(PAGE, "json")[0].splitlines())
    assert list(map(list, answers)) == list(map(list, shown))
    assert answers[0] == choice._asdict()


def vectors():
    text = read_page(PAGE).partition("### Test vectors")[2]
    shares = {
        arm or None: float(s) for s, arm in re.findall(r"([\d.]+) for (?:null|`(\w+)`)", text)
    }
    rows = re.findall(
        r"^\| `(.+)` \| `(.+)` \| `(\w{16})` \| (?:null|`(.+)`) \|$", text, re.MULTILINE
    )
    assert len(rows) == 7
    return shares, [
        [slot.replace("\\|", "|"), key, seed, arm or None] for slot, key, seed, arm in rows
    ]


def test_the_client_gives_the_test_vectors():
    shares, rows = vectors()
    for slot, key, seed, arm in rows:
        assert visitor(slot, key) == int(seed, 16)
        assert Arms(shares).pick(visitor(slot, key)) == arm


def test_the_javascript_gives_the_test_vectors_and_the_clients_arms(site, tmp_path):
    shares, rows = vectors()
    arms = [{"arm": arm, "share": share} for arm, share in shares.items()]
    script = f"""{code_blocks(PAGE, "js", "The key hash")[0]}
    const print = (value) => console.log(JSON.stringify(value));
    print({json.dumps(rows)}.map(([slot, key]) => [
      slot, key, seedOf(slot, key).toString(16).padStart(16, "0"),
      choose({json.dumps(arms)}, slot, key)?.arm ?? null,
    ]));
    const policy = await (await fetch("{site.url}/v1/policy")).json();
    print(Object.entries(policy.slots).flatMap(([slot, {{ arms }}]) =>
      [...Array(300).keys()].map((key) => [slot, key, choose(arms, slot, `${{key}}`)])));
    print(choose([{{ arm: "a", share: 1, ends_at: "2024-03-01T00:00:00Z" }}], "home", "u"));"""
    reproduced, chosen, ended = map(json.loads, node(tmp_path, script).splitlines())
    assert reproduced == rows
    assert len(chosen) == 300 * len(site.client.slots)
    for slot, key, row in chosen:
        assert (row["arm"], row["share"]) == site.client.choose(slot, key)[:2]
    assert ended is None
