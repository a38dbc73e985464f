import gzip
import io
import json
from urllib.error import URLError

import numpy as np
import pytest
from gensim import downloader
from gensim.models import KeyedVectors

from hem import InputError, load_vectors

GLOVE = "Paris 1 2 3\nparis 9 9 9\n. . . 7 7 7\nété -0.5 1e-1 0\n"


@pytest.fixture
def keyed():
    vectors = KeyedVectors(3)
    vectors.add_vectors(["Paris", "paris", "été"], [[1, 2, 3], [9, 9, 9], [-0.5, 0.1, 0]])
    return vectors


def assert_right(vectors):
    found = vectors.lookup(["été", "pari", "paris", "parisian" * 20])
    expected = [[-0.5, 0.1, 0], [np.nan] * 3, [1, 2, 3], [np.nan] * 3]
    np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE.encode()),
        ("glove.txt.gz", gzip.compress(GLOVE.encode())),
        ("notepad.txt", (GLOVE + "\n").replace("\n", " \r\n").encode("utf-8-sig")),
        ("tabs.tsv", GLOVE.replace(" ", "\t").encode()),
        ("fasttext.vec", f"4 3\n{GLOVE}".encode()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_text_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert_right(load_vectors(tmp_path / name))


def test_gensim_objects_and_binary_files(tmp_path, keyed):
    keyed.save_word2vec_format(str(tmp_path / "a.bin"), binary=True)
    assert_right(load_vectors(tmp_path / "a.bin"))
    assert_right(load_vectors(keyed))


def test_second_load_is_mapped_and_an_edit_is_noticed(tmp_path, monkeypatch):
    path = tmp_path / "a.txt"
    path.write_text(GLOVE, encoding="utf-8")
    first = load_vectors(path)
    with monkeypatch.context() as patch:
        patch.delattr("hem.io.vectors._parse")
        assert isinstance(load_vectors(path).matrix, np.memmap)
    path.write_text("paris 4 5 6\n")
    assert load_vectors(path)["paris"].tolist() == [4, 5, 6]
    assert load_vectors(path).fingerprint != first.fingerprint


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a 1 2\nb 1\n", "line 2"),
        (b"word\nlist\n", "line 1"),
        (b"5 2\na 1 2\n", "ends after 1 of 5"),
        (b"\x80\x04\x95 pickled", "line 1"),
    ],
)
def test_bad_files_name_the_cause(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_vectors(tmp_path / "a.txt")


def test_a_missing_file_is_not_taken_for_a_download():
    with pytest.raises(InputError, match="no file of word vectors"):
        load_vectors("vectors/glove.txt")


def test_download_goes_through_gensim_once(tmp_path, monkeypatch):
    listing = {"corpora": {}, "models": {"toy-3": {"file_name": "toy-3.gz"}}}

    def fetch(name):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.gz").write_bytes(gzip.compress(f"4 3\n{GLOVE}".encode()))

    def offline(url):
        raise URLError("no route")

    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path))
    monkeypatch.setattr(downloader, "_download", fetch)
    monkeypatch.setattr(downloader, "urlopen", offline)
    with pytest.raises(InputError, match=r"Connect to the internet.*--vectors"):
        load_vectors("toy-3")
    monkeypatch.setattr(downloader, "urlopen", lambda _: io.BytesIO(json.dumps(listing).encode()))
    with pytest.raises(InputError, match='Did you mean "toy-3"'):
        load_vectors("toy-4")
    assert_right(load_vectors("toy-3"))
    monkeypatch.delattr(downloader, "load")
    assert_right(load_vectors("toy-3"))


def test_an_encoder_gives_unit_means_and_keeps_them(tmp_path):
    transformers = pytest.importorskip("transformers")
    import torch

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "coral", "whale", "##s"]
    tokenizer = transformers.BertTokenizer(vocab={piece: n for n, piece in enumerate(pieces)})
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    model = transformers.BertModel(
        transformers.BertConfig(vocab_size=8, num_hidden_layers=1, **sizes)
    ).eval()
    tokenizer.save_pretrained(tmp_path)
    model.save_pretrained(tmp_path)
    mean = model(torch.tensor([[2, 6, 7, 3]])).last_hidden_state[0].mean(dim=0).detach().numpy()

    found = load_vectors(tmp_path).lookup(["coral", "whales", "tiger"])
    np.testing.assert_allclose(found[1], mean / np.linalg.norm(mean), atol=1e-6)
    assert np.isnan(found[2]).all()
    again = load_vectors(tmp_path)
    again.parts = None  # Words that are known need no model.
    np.testing.assert_array_equal(again["whales"], found[1])
