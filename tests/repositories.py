"""Real git repositories."""

import subprocess

from tests.waiting import PATIENCE


def git(folder, *args, **options):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    done = subprocess.run(
        ["git", *identity, *args], cwd=folder, capture_output=True, timeout=PATIENCE, **options
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def commit_files(folder, files):
    git(folder, "init", "--quiet", "--initial-branch", "main")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Start")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
