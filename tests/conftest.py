import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests never read the user's cache, nor find downloads that they did not ask for."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEM_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("HEM_DATA_DIR", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data and samples in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def ted(shared, own_cache):
    """All TED talks. The files stay reachable for transcripts and published predictions."""
    from hem import load_talks

    os.environ["HEM_DATA_DIR"] = str(shared / "data")
    return load_talks("ted")


@pytest.fixture(scope="session")
def cohort(ted):
    from hem import paper_cohort

    return paper_cohort(ted)


@pytest.fixture
def run_hem(capsys):
    """Run the hem command in this process. Returns (exit status, stdout, stderr)."""
    from hem.cli.app import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return (stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def follow_tutorial(tmp_path_factory):
    """Run a tutorial's bash blocks in an empty folder. Returns the folder, stdout and stderr."""

    def follow(name):
        text = (Path(__file__).parents[1] / "docs" / f"tutorial-{name}.md").read_text("utf-8")
        blocks = re.findall(r"^```bash\n(.*?)^```", text, re.S | re.M)
        assert blocks
        folder = tmp_path_factory.mktemp(name)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "HF_HUB_OFFLINE": "1", "HEM_DATA_DIR": ""}
        command = ["bash", "-euo", "pipefail", "-c", "\n".join(blocks)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return folder, done.stdout, done.stderr

    return follow


@pytest.fixture
def browser():
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except Error:
            pytest.skip("needs Chromium")
        yield chromium
        chromium.close()
