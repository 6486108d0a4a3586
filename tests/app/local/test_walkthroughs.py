"""The README, the tutorial and the demo, run as a new user would run them."""

import os
import re
import subprocess
import sys
from pathlib import Path

from classmark.local.node import Node, free_port
from tests.corpus import documents, vocabulary
from tests.programs import tools

ROOT = Path(__file__).parents[3]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def shell(script, directory, **variables):
    path = os.pathsep.join(map(str, [Path(sys.executable).parent, tools(), os.environ["PATH"]]))
    log = directory / "output"
    with log.open("w") as output:  # a pipe would stay open in a gateway that a failed script left running
        done = subprocess.run(
            ["bash", "-e", "-c", f"trap 'jobs -p | xargs -r kill 2>&- || true' EXIT\n{script}"],
            cwd=directory,
            env={**os.environ, "PATH": path, **variables},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        )
    assert done.returncode == 0, log.read_text()
    return log.read_text()


def test_the_readmes_five_lines_put_a_gateway_before_your_own_data(tmp_path, node_url, index):
    (lines,) = re.findall(r"```sh\n(classmark discover.*?)\n```", (ROOT / "README.md").read_text(), re.DOTALL)
    rows = "".join(f"{record['text']}\n" for record in documents(120))
    (tmp_path / f"{index}.csv").write_text(f"text\n{rows}")
    port = free_port()
    search = f"curl -s --retry 9 --retry-connrefused '127.0.0.1:{port}/{index}/_search?q=garlic'"
    script = f"{lines.replace('articles', index)} &\n{search}"
    output = shell(script, tmp_path, CLASSMARK_URL=node_url, CLASSMARK_SERVE_PORT=str(port))
    assert set(re.search(r'"primary":"(.*?)"', output)[1].split("-")) <= set(vocabulary("food"))


def test_the_tutorial_leads_from_a_csv_file_to_a_routed_search(tmp_path):
    script = "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL))
    port, node = free_port(), Node(tmp_path / "node")
    script = script.replace("9200", str(port)).replace("9280", str(free_port()))
    try:
        output = shell(script, tmp_path, CLASSMARK_URL=f"http://127.0.0.1:{port}")
        assert node.last_launch().port == port
        assert not node.running()
    finally:
        node.remove()
    assert "coverage  100.0%" in output
    assert re.search(r"searching [\d.]+% of the index: .*header", output)
    assert re.search(r'"primary" ?: ?"archives"', output)
    assert re.search(r'"mode" ?: ?"filter"', output)


def test_off_a_terminal_the_demo_shows_routed_searches_and_stops_what_it_started(tmp_path):
    output = shell("classmark demo", tmp_path)
    assert re.search(r"searched \d+% of the index, in the classes .*mail", output)
    assert "/_classmark/" in output
    assert not Path(re.search(r"in (\S*classmark-node-\S+)", output)[1]).exists()
