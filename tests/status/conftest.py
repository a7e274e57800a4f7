import pytest

from tests.status.agents import LiveClaude, LiveCodex


@pytest.fixture
def launch(project):
    """Starts a stand-in for a host, and ends it after the test."""
    started = []

    def launch(kind, folder=project, **options):
        folder.mkdir(exist_ok=True)
        started.append(kind(folder, **options))
        return started[-1]

    yield launch
    for agent in started:
        if agent.process.returncode is None:
            agent.kill()


@pytest.fixture
def claude(launch):
    return launch(LiveClaude)


@pytest.fixture
def codex(launch):
    return launch(LiveCodex)


@pytest.fixture(params=["", "TURNFEED_PORTABLE", "TURNFEED_READ_ONLY"])
def mode(request, monkeypatch):
    if request.param:
        monkeypatch.setenv(request.param, "1")
    return request.param
