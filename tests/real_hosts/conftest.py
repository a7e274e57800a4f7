import pytest

from tests.real_hosts.hosts import Claude, Codex
from tests.real_hosts.scripted_model import ScriptedModel


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def claude(model, project, monkeypatch):
    return Claude(model, project, monkeypatch)


@pytest.fixture
def codex(model, project, monkeypatch):
    return Codex(model, project, monkeypatch)
