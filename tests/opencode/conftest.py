from contextlib import closing

import pytest

from tests.opencode.database import Writer


@pytest.fixture
def writer():
    with closing(Writer()) as writer:
        yield writer


@pytest.fixture
def session(writer, project):
    return writer.session(project)
