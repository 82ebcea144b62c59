import functools
import gzip
import hashlib
import os
import socket
import struct
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from cladon.protocol.errors import InputError
from cladon.workers.tasks.mnist import data
from tests.digits import idx, write_digits

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"


@pytest.fixture(autouse=True)
def _nothing_but_the_tests_own_files(monkeypatch, tmp_path):
    monkeypatch.delenv("CLADON_MNIST", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(data, "MIRRORS", ())


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """A folder that a loopback server offers, after a mirror that refuses connections."""
    folder = write_digits(tmp_path / "mirror", zipped=True)
    sums = {
        path.stem: f"md5:{hashlib.md5(path.read_bytes()).hexdigest()}" for path in folder.iterdir()
    }
    monkeypatch.setattr(data, "CHECKSUMS", {name: sums[name] for name in data.CHECKSUMS})
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        ports = closed.getsockname()[1], server.server_port
        monkeypatch.setattr(data, "MIRRORS", [f"http://127.0.0.1:{port}/" for port in ports])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder
        server.shutdown()


@pytest.mark.parametrize("layout", [".", "MNIST/raw", "FashionMNIST/raw"])
@pytest.mark.parametrize("zipped", [False, True])
def test_packing_and_layout_change_nothing(tmp_path, monkeypatch, layout, zipped):
    plain = data.load(str(write_digits(tmp_path / "plain")))
    write_digits(tmp_path / "other" / layout, zipped=zipped)
    monkeypatch.setenv("CLADON_MNIST", str(tmp_path / "other"))
    assert data.load(None).fingerprint == plain.fingerprint
    assert data.load(str(write_digits(tmp_path / "third", seed=5))).fingerprint != plain.fingerprint
    assert (plain.training.pixels.shape, plain.test.labels.shape) == ((200, 28, 28), (50,))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        (IMAGES, lambda old: old[:-1], "doesn't hold the 200 28 x 28 images"),
        (IMAGES, lambda old: old + b"0", "doesn't hold the 200"),
        (IMAGES, lambda old: gzip.compress(old)[:5000], "is cut short or damaged. Replace"),
        (IMAGES, lambda old: b"", "is cut short"),
        (IMAGES, lambda old: b"<html>a secret of the worker's</html>", "is not an IDX file of 28"),
        (IMAGES, lambda old: idx(np.zeros((200, 32, 32), np.uint8)), "is not an IDX file of 28"),
        (IMAGES, lambda old: struct.pack(">4I", 0x803, 2**31, 28, 28), "from 1 to 200,000"),
        (LABELS, lambda old: idx(np.zeros(199, np.uint8)), "has 199 labels. Take both"),
        (LABELS, lambda old: idx(np.full(200, 26, np.uint8)), "has labels above 9"),
    ],
)
def test_a_bad_file_is_named_with_the_fix(tmp_path, name, spoil, message):
    path = write_digits(tmp_path) / name
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path}.* {message}") as caught:
        data.load(str(tmp_path))
    assert "secret" not in str(caught.value)


def test_a_missing_file_or_folder_is_named_and_nothing_is_written(tmp_path):
    (write_digits(tmp_path) / LABELS).unlink()
    os.mkfifo(tmp_path / LABELS)  # reading it would never end
    with pytest.raises(InputError, match=f"lacks {LABELS}. Point task.data"):
        data.load(str(tmp_path))
    with pytest.raises(InputError, match="nowhere is not a folder"):
        data.load(str(tmp_path / "nowhere"))
    assert len(list(tmp_path.iterdir())) == 4


def test_samples_are_balanced_and_share_no_image(tmp_path):
    training = data.load(str(write_digits(tmp_path))).training
    samples = data.balanced_samples(training, [30, 170], np.random.default_rng(0))
    assert [np.bincount(sample.labels).tolist() for sample in samples] == [[3] * 10, [17] * 10]
    assert len({image.tobytes() for sample in samples for image in sample.pixels}) == 200
    with pytest.raises(InputError, match="has 20 images of class 0, and this run needs 21"):
        data.balanced_samples(training, [30, 180], np.random.default_rng(0))


def test_the_data_is_downloaded_once(mirror):
    fingerprint = data.load(str(mirror)).fingerprint
    assert data.load(None).fingerprint == fingerprint
    for path in mirror.iterdir():
        path.unlink()
    assert data.load(None).fingerprint == fingerprint


def test_a_download_with_a_wrong_checksum_is_not_kept(mirror, tmp_path):
    (mirror / f"{IMAGES}.gz").write_bytes(b"something else")
    with pytest.raises(InputError, match=f"{IMAGES}.gz .its checksum was wrong"):
        data.load(None)
    assert not list((tmp_path / "cache").rglob("*.gz"))


def test_without_a_network_the_manual_steps_are_given(mirror, monkeypatch, tmp_path):
    monkeypatch.setattr(data, "MIRRORS", data.MIRRORS[:1])
    with pytest.raises(InputError, match=f"(?s)Fetch these.*{LABELS}.gz.*put them in {tmp_path}"):
        data.load(None)
