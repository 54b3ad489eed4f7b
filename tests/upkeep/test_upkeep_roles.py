"""needled's roles finish an erasure by themselves."""

from support.daemon import eventually, serve  # noqa: F401
from support.upkeep import create_events, events, parts, stored_numbers


def test_the_roles_follow_the_feed(serve, site, managed):  # noqa: F811
    create_events(managed, l0_fanout=2)
    managed.commit("events", events(("a", "ann", 0, 1), ("b", "bob", 0, 2)))
    id = managed.erase("events", namespace="a")["id"]
    idle = serve("--lake", site.location, "--roles", "api")
    assert idle.metric("needled_erasures_pending") == 1
    assert idle.metric("needled_compaction_backlog_parts") == 1

    daemon = serve(
        "--lake", site.location, "--roles", "api,compactor,gc", "--gc-grace-secs", 0, "--upkeep-secs", 0.05
    )
    eventually(lambda: managed.receipt(id)["state"] == "destroyed")
    managed.commit("events", events(("b", "bob", 0, 3)))
    eventually(lambda: len(site.objects()) == 2 and parts(managed)[0]["level"] == 1)
    assert stored_numbers(managed) == [2, 3]
    assert daemon.metric("needled_erasures_pending") == 0
    assert daemon.metric("needled_write_amplification") > 1
    assert managed.cursors() == []
