import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Each run would otherwise add a listener to Numba, and each of those would speak.
    monkeypatch.setattr("dsmeans.cli.study.announce_compilation", lambda: None)
