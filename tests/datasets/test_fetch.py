"""The real download code, against a local server."""

import hashlib
import io
import json
import pickle
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from hem import InputError
from hem.datasets import ted

VECTORS = pickle.dumps({"Video_ID": [7, 3], "transcript": [[1.0, 2.0], [3.0, 4.0]]})


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `body` with `status` for every path, and breaks off half way if `cut` is set."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http.requests.append(self.path)
            self.send_response(http.status)
            self.send_header("Content-Length", str(len(http.body)))
            self.end_headers()
            self.wfile.write(http.body[: len(http.body) // 2] if http.cut else http.body)

        def log_message(self, *_):
            pass

    http = HTTPServer(("127.0.0.1", 0), Handler)
    http.body, http.status, http.cut, http.requests = VECTORS, 200, False, []
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HEM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HEM_DATA_DIR", raising=False)
    for key, download in ted.FILES.items():
        url = f"http://127.0.0.1:{http.server_port}/{download.name}"
        digest = download.sha256 and hashlib.sha256(VECTORS).hexdigest()
        monkeypatch.setitem(ted.FILES, key, replace(download, url=url, sha256=digest))
    yield http
    http.shutdown()
    http.server_close()


def cached_files(tmp_path):
    return [path for path in (tmp_path / "cache/downloads").rglob("*") if path.is_file()]


def test_a_file_is_downloaded_and_converted_once(server):
    for _ in range(2):
        vectors = ted.doc2vec()
    assert vectors.loc["3"].tolist() == [3, 4]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"cut": True}, "connection was cut"),
        ({"body": b"other"}, "does not have the hash"),
        ({"status": 404}, "404"),
    ],
)
def test_a_failed_download_leaves_the_cache_usable(server, tmp_path, fault, message):
    vars(server).update(fault)
    with pytest.raises(InputError, match=message):
        ted.doc2vec()
    assert cached_files(tmp_path) == []
    vars(server).update(body=VECTORS, status=200, cut=False)
    assert len(ted.doc2vec()) == 2


def test_a_pickle_cannot_call_what_it_likes(server, tmp_path, monkeypatch):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "called",)

    good = ted.FILES["doc2vec"]
    server.body = pickle.dumps(Touch())
    pinned = replace(good, sha256=hashlib.sha256(server.body).hexdigest())
    monkeypatch.setitem(ted.FILES, "doc2vec", pinned)
    with pytest.raises(InputError, match="pathlib"):
        ted.doc2vec()
    assert not (tmp_path / "called").exists()
    server.body = VECTORS
    monkeypatch.setitem(ted.FILES, "doc2vec", good)
    assert len(ted.doc2vec()) == 2


def test_without_a_network_the_message_names_the_data_folder(server, run_hem):
    server.shutdown()
    server.server_close()
    status, _, errors = run_hem("fetch")
    assert status == 1
    assert "cannot be reached" in errors
    assert "HEM_DATA_DIR" in errors


def test_the_data_folder_is_verified_too(server, tmp_path, monkeypatch):
    (tmp_path / "ted").mkdir()
    local = tmp_path / "ted" / ted.FILES["doc2vec"].name
    local.write_bytes(VECTORS + b" ")
    monkeypatch.setenv("HEM_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match="not the published file"):
        ted.doc2vec()
    local.write_bytes(VECTORS)
    assert len(ted.doc2vec()) == 2
    assert server.requests == []


def archive(line):
    related = json.dumps({"talks": [{"related_talks": [{"id": 2}]}]})
    talk = {
        "talk_meta": {"id": 1, "author": "A", "alldata_JSON": related},
        "talk_transcript": [[line]],
    }
    content, packed = pickle.dumps(talk, protocol=2), io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        member = tarfile.TarInfo("repository-commit/talks/1.pkl")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def test_the_archive_is_verified_by_its_content(server, tmp_path, monkeypatch):
    digest = hashlib.sha256(b'[[1, "A", ["hello"], ["2"]]]').hexdigest()
    monkeypatch.setattr(ted, "ARCHIVE_DIGEST", digest)
    for server.body in (archive("altered"), b"not an archive"):
        with pytest.raises(InputError, match="not the published archive"):
            ted.archive()
        assert cached_files(tmp_path) == []
    server.body = archive("hello")
    assert list(ted.archive().at["1", "lines"]) == ["hello"]


def test_a_damaged_archive_in_the_cache_is_fetched_again(server, monkeypatch):
    digest = hashlib.sha256(b'[[1, "A", ["hello"], ["2"]]]').hexdigest()
    monkeypatch.setattr(ted, "ARCHIVE_DIGEST", digest)
    server.body = archive("hello")
    ted.FILES["archive"].cached_path.write_bytes(server.body[:40])
    assert ted.archive().at["1", "speaker"] == "A"


def test_fetch_gets_all_that_an_edition_reads(shared, monkeypatch, run_hem):
    monkeypatch.setenv("HEM_DATA_DIR", str(shared / "data"))
    status, out, _ = run_hem("fetch")
    published = {path.name for name in ("ted", "skating") for path in shared.glob(f"data/{name}/*")}
    assert (status, {Path(line).name for line in out.splitlines()}) == (
        0,
        published - {"SHA256SUMS"},
    )
