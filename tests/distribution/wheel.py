"""One environment outside the checkout: the wheel, the lowest declared versions, and bounds checking.

Each of the three would need the kernels compiled afresh, so they share one run, begun in the background.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.lanes import lane_of

ROOT = Path(__file__).parents[2]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
FOLDERS = PYPROJECT["tool"]["setuptools"]["package-dir"]
EXTRAS = ["aws", "local", "parquet", "teacher"]  # those for users


def requirements():
    project = PYPROJECT["project"]
    return project["dependencies"] + [it for name in EXTRAS for it in project["optional-dependencies"][name]]


def source_files():
    """Each file of the package, by its path in the wheel."""
    return {
        Path(*package.split("."), path.relative_to(ROOT / folder)): path
        for package, folder in FOLDERS.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


class Wheel:
    def __init__(self, folder):
        self.folder, self.python = folder, folder / "venv/bin/python"
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self._environment = inherited | {
            "NUMBA_BOUNDSCHECK": "1",
            "NUMBA_CACHE_DIR": str(folder / "kernels"),
            "NUMBA_OPT": "1",  # compiles sooner; at 0, some kernels cannot be cached
        }
        # Built from a copy, since setuptools would add what an earlier build left in the checkout.
        for name in FOLDERS.values():
            shutil.copytree(ROOT / name, folder / "source" / name)
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, folder / "source")
        for name in ("corpus.py", "distribution/exercise.py"):
            shutil.copy(ROOT / "tests" / name, folder)
        uv, python = shlex.quote(find_uv_bin()), shlex.quote(sys.executable)
        script = f"""
            {uv} venv --quiet --python {python} venv
            {uv} build --quiet --python venv --wheel --out-dir . source
            rm -r source
            {uv} pip install --quiet --python venv --resolution lowest-direct --only-binary :all: \
                *.whl {shlex.join(requirements())}
            venv/bin/python exercise.py > seen.json
        """
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen(
                ["sh", "-ec", script],
                cwd=folder,
                env=self._environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def seen(self):
        """What exercise.py printed, once it has ended."""
        assert self._process.wait() == 0, (self.folder / "log").read_text()
        return json.loads((self.folder / "seen.json").read_text())

    def run(self, program, *arguments):
        """What one of the environment's programs prints."""
        self.seen()
        command = [self.python.with_name(program), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self._environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def remove(self):
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        shutil.rmtree(self.folder)


@pytest.fixture(scope="session")
def _wheel_begun(tmp_path_factory):
    begun = Wheel(tmp_path_factory.mktemp("wheel"))
    yield begun
    begun.remove()


@pytest.fixture(scope="session")
def wheel(_wheel_begun, node_url):
    """Asking for the node puts all its tests in one lane, so that there is one environment."""
    return _wheel_begun


@pytest.hookimpl(trylast=True)  # after tests are deselected
def pytest_collection_modifyitems(items):
    """If any test needs the wheel, the first in its lane begins it, and those that need it come last."""
    items.sort(key=lambda item: "wheel" in item.fixturenames)
    if items and "wheel" in items[-1].fixturenames:
        first = next(item for item in items if lane_of(item) == lane_of(items[-1]))
        first.fixturenames.insert(0, "_wheel_begun")
