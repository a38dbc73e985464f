import io
import json
import subprocess
import sys

import pandas as pd
import pytest

from hem.datasets.simulated_log import simulate_log
from hem.io.resources import resource

LOG, ARTISTS = resource("data/cooltube/log.csv"), resource("data/cooltube/artists.csv")
COOLTUBE = [LOG, "--items", ARTISTS, "--by", "gender"]


def test_json_has_items_groups_and_inequality(run_hem):
    status, out, _ = run_hem("exposure", *COOLTUBE, "--target", "Woman=40%", "--format", "json")
    result = json.loads(out)
    assert status == 0
    assert {row["item"]: row["score"] for row in result["items"]}["5"] == 24
    woman = result["groups"][1]
    assert (woman["attribute"], woman["group"], woman["score"]) == ("gender", "woman", 68)
    assert [woman["share"], woman["fair_share"]] == pytest.approx([68 / 150, 0.4])
    assert result["inequality"]["gini"] == pytest.approx(0.4073333)


def test_a_log_alone_gives_its_items_and_warns_on_stderr(run_hem, tmp_path):
    _, out, err = run_hem("exposure", LOG, "--report", tmp_path / "report.html")
    assert "Gini 0.376" in out
    assert "never shown are left out" in err
    assert (tmp_path / "report.html").read_text().count("<img") == 1


def test_per_item_lists_an_artist_who_is_never_shown(run_hem):
    _, out, _ = run_hem("exposure", *COOLTUBE, "--per-item", "--format", "csv")
    row = pd.read_csv(io.StringIO(out), index_col="item").loc[11]
    assert row[["appearances", "fair_appearances"]].tolist() == pytest.approx([0, 2.5])


def test_fail_on_unfair_is_a_check_for_each_model(run_hem, tmp_path):
    (biased, items), (fair, _) = simulate_log(penalty=0.8), simulate_log()
    items.to_csv(tmp_path / "items.csv", index=False)
    for name, log in {"biased": biased, "fair": fair}.items():
        (tmp_path / f"logs/model={name}").mkdir(parents=True)
        log.to_parquet(tmp_path / f"logs/model={name}/part.parquet")
    options = ["--items", tmp_path / "items.csv", "--by", "label", "--fail-on-unfair"]
    assert run_hem("exposure", tmp_path / "logs/model=fair", *options)[0] == 0
    options += ["--per", "model", "--format", "json", "--report", tmp_path / "page.html"]
    status, out, _ = run_hem("exposure", tmp_path / "logs", *options)
    rows = [(row["model"], row["verdict"]) for row in json.loads(out)["groups"][1::2]]
    assert (status, rows) == (3, [("biased", "too little"), ("fair", "within chance")])
    assert "where model is biased" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_users_text_stays_text(run_hem, tmp_path):
    names = ["<script>x</script>", "{{7*7}}", r"$\bad$", "=1+1", "[bold]_a"]
    log, items, page = (tmp_path / name for name in ("<b>.csv", "items.csv", "page.html"))
    pd.DataFrame({"query": 1, "item": names, "rank": range(5)}).to_csv(log, index=False)
    pd.DataFrame({"item": names, "<i>": names}).to_csv(items, index=False)
    arguments = ["exposure", log, "--items", items, "--by", "<i>"]
    status, out, _ = run_hem(*arguments, "--report", page)
    html = page.read_text(encoding="utf-8")
    assert status == 0
    assert all(name in out for name in names)
    assert "&lt;script&gt;" in html
    assert "{{7*7}}" in html
    assert not any(tag in html for tag in ("<script", "<b>", "<i>", "http"))
    assert ",'=1+1," in run_hem(*arguments, "--format", "csv")[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exposure", "nothing-*.csv"], "No file matches"),
        (["exposure", ARTISTS], 'artists.csv has no column "rank"'),
        (["exposure", LOG, "--by", "gender"], "--items"),
        (["exposure", *COOLTUBE, "--target", "woman"], "Write woman=0.5"),
        (["exposure", *COOLTUBE, "--report", "nowhere/r.html"], "no folder nowhere"),
        (["exposure", LOG, "--fail-on-unfair"], "needs a verdict"),
        (["exposure", *COOLTUBE, "--per", "day"], "Name the right one with --per"),
        (["exposure", *COOLTUBE, "--owner", "label"], "Name the right one with --owner"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(run_hem, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, out, err = run_hem(*arguments)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())


def test_a_small_audit_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-c", "from hem.cli.app import main; main()"]
    done = subprocess.run([*command, "exposure", *COOLTUBE], capture_output=True, check=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}
    assert "pyarrow" in loaded
    assert not loaded & {"torch", "numba", "matplotlib", "duckdb", "scipy.stats", "statsmodels"}
