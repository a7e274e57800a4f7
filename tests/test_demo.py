from tests.commands import turnfeed


def test_the_demo_shows_both_hosts_and_touches_nothing_of_the_users(home):
    output = turnfeed("demo", env={"TURNFEED_HOME": str(home / "real"), "TURNFEED_DISABLE": "1"}).stdout
    assert output.count("observer-wait: changed") == 3
    assert "host_switched" in output
    assert "codex: The fix is right." in output
    assert [path.name for path in home.rglob("*")] == ["tmp"]
