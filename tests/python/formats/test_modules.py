"""A format with a heavy library is a module, which a worker loads when it first needs it."""

import base64
import shutil
import subprocess

import pytest

import corelane

RED_WEBP = base64.b64decode("UklGRhwAAABXRUJQVlA4TA8AAAAvAkAAAAcQ/Y/+ByKi/wEA")


@pytest.fixture
def red(tmp_path):
    (path := tmp_path / "red.webp").write_bytes(RED_WEBP)
    return path


def test_the_worker_links_no_library_of_a_module(build):
    listing = subprocess.check_output(["ldd", build / "worker/corelane-worker"], text=True)
    assert "libpng" in listing
    assert [name for name in ("webp", "tiff", "gdcm", "blosc", "expat") if name in listing] == []


def test_a_missing_module_is_named_and_one_is_loaded_only_on_first_use(
    build, red, tmp_path, monkeypatch
):
    monkeypatch.setenv("CORELANE_MODULES", str(tmp_path))
    module = tmp_path / "corelane-webp.so"
    with corelane.Pool(1, 1) as pool:
        with pytest.raises(corelane.FormatError, match=r"red.webp.*WebP.*without it.*libwebp"):
            pool.load(red)
        module.write_text("no library")
        with pytest.raises(corelane.FormatError, match="cannot load the WebP module"):
            pool.load(red)
        shutil.copy(build / "worker" / module.name, module)
        assert pool.load(red).tolist() == [[[value] * 3] * 2 for value in (255, 0, 0)]
