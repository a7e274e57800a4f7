"""pip installs this release over 0.9.0, whose hooks the real hosts go on running."""

import json
import shutil
import sys
import sysconfig

import pytest

from tests.install.test_upgrades import run
from tests.real_hosts.npm import unavailable
from tests.real_hosts.observer import pairs
from tests.test_packaging import ROOT, wheel  # noqa: F401
from tests.upgrade.conftest import RELEASE
from turnfeed.model.version import VERSION

pytestmark = pytest.mark.real_host

GIT = ("git", "-c", "safe.directory=*", "-c", "user.name=Test", "-c", "user.email=test@example.com")


class Environment:
    """A virtual environment that borrows the tests' libraries, so that pip needs no registry."""

    def __init__(self, folder):
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.bin = folder / "bin"
        [self.packages] = folder.glob("lib/*/site-packages")
        # A plain path, whose own .pth files are not run: they would lead to the checkout.
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def install(self, source):
        offline = ("--no-index", "--no-deps", "--no-build-isolation")
        run(sys.executable, "-m", "pip", "--python", self.bin / "python", "install", *offline, source)

    def turnfeed(self, *args):
        return run(self.bin / "turnfeed", *args)

    def read(self, project, *options):
        return json.loads(self.turnfeed("observer-read", "--project", project, "--json", *options))

    def unowned_files(self):
        [record] = self.packages.glob("turnfeed-*.dist-info/RECORD")
        owned = {self.packages / line.split(",")[0] for line in record.read_text().splitlines()}
        return {path for path in (self.packages / "turnfeed").rglob("*") if path.is_file()} - owned


@pytest.fixture
def released(home):
    if not (ROOT / ".git").exists() or RELEASE not in run(*GIT, "-C", ROOT, "rev-list", "HEAD"):
        unavailable("this checkout lacks the released commit")
    run(*GIT, "-C", ROOT, "archive", "--output", home / "released.tar", RELEASE)
    shutil.unpack_archive(home / "released.tar", home / "released", filter="data")
    return home / "released"


@pytest.fixture
def git_url(wheel, home):  # noqa: F811
    """A repository of the sources that the wheel was built from."""
    for command in (["init"], ["add", "."], ["commit", "--message", "Release"]):
        run(*GIT, "-C", home / "source", *command)
    return f"git+{(home / 'source').as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_the_old_hooks_feed_an_old_cursor(source, released, claude, codex, home, monkeypatch, request):
    environment = Environment(home / "environment")
    environment.install(released)
    assert environment.turnfeed("--version") == "0.9.0\n"
    monkeypatch.setenv("PATH", f"{claude.program.parent}:{environment.bin}:/usr/bin:/bin")
    environment.turnfeed("install")
    codex.trust_hooks()
    codex.project = home / "other"
    codex.project.mkdir()
    session, thread = claude.ask("one", "1")["session_id"], codex.ask("one", "1")
    pages = {host: environment.read(host.project) for host in (claude, codex)}
    assert [pairs(page) for page in pages.values()] == [[("one", "1")]] * 2
    settings = [host.settings.read_text() for host in pages]
    assert all(str(environment.bin) in text for text in settings)

    environment.install(request.getfixturevalue(source))
    assert environment.turnfeed("--version") == f"{VERSION}\n"
    assert environment.unowned_files() == set()
    claude.ask("two", "2", args=["--resume", session])
    codex.ask("two", "2", args=["resume", thread])

    # Such a reader stores nothing, so any text that it serves was captured by a hook.
    monkeypatch.setenv("TURNFEED_READ_ONLY", "1")
    for host, before in pages.items():
        page = environment.read(host.project, "--after-cursor", before["throughCursor"])
        assert (page["status"], pairs(page)) == ("delta", [("two", "2")])
    assert [host.settings.read_text() for host in pages] == settings
