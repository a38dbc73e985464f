"""What every command shares: extras, Ctrl-C, progress and the spelling of settings."""

import logging
import shlex
import signal
import sys
import threading

import pytest

from hem.cli import app
from hem.errors import as_flags, setting


def test_a_missing_extra_is_named(run_hem, monkeypatch, tmp_path):
    for name in ("hem.book.edition", "hem.book.running"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.setitem(sys.modules, "papermill", None)
    status, _, errors = run_hem("book", "--out", tmp_path)
    assert (status, errors.count("\n")) == (1, 1)
    assert 'pip install ".[book]"' in errors


def test_ctrl_c_is_quiet_even_where_a_library_renames_it(run_hem, monkeypatch):
    def compiled_code(*_, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise SystemError("returned a result with an exception set") from None

    monkeypatch.setattr(app, "app", compiled_code)
    assert run_hem("rerank") == (130, "", "")


def test_a_slow_command_shows_its_last_step(monkeypatch):
    lines, printed = [], threading.Event()
    monkeypatch.setattr(app, "QUIET_SECONDS", 0.01)
    monkeypatch.setattr(logging.getLogger("hem"), "handlers", [])
    monkeypatch.setattr(
        app, "note", lambda line: "Read" in line and (lines.append(line), printed.set())
    )

    def slow_command(*_, **__):
        for _ in range(6000):
            logging.getLogger("hem.io").info("Read %d rows", 5)
            if printed.wait(0.01):
                return

    monkeypatch.setattr(app, "app", slow_command)
    app.main()
    assert lines[0].startswith("Read 5 rows (")


@pytest.mark.parametrize("name", ["prof_id", "", "a b", "$HOME", 'say "x"', "a|b", "it's `x`", "é"])
def test_a_suggested_flag_can_be_pasted_into_a_shell(name):
    flags = as_flags(setting("speaker", [name, "b"]))
    assert shlex.split(flags) == ["--speaker", name, "--speaker", "b"]
    assert '"$' not in flags
