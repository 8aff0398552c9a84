"""python.bats runs these tests on a simulated machine with two GPUs of 8 GiB."""

import tempfile

import gpulot
import pytest


@pytest.fixture(autouse=True)
def private_directory(tmp_path, monkeypatch):
    """Each test has a directory to work in, and must leave no temporary file and no job."""
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(temporary))
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield
    unfinished = gpulot.jobs()
    gpulot.cancel(job.id for job in unfinished)
    assert not unfinished
    assert not list(temporary.iterdir())
