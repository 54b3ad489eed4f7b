"""A retention period that could be misread is refused wherever one is given."""

import json

import pytest

from support.daemon import run_needled
from support.managed import Site
from support.upkeep import COLUMNS, create_events, events, numbers


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path).init()


@pytest.mark.parametrize(
    ("period", "advice"), [("12m", '"12min"'), ("6M", "months in days"), ("3 m", '"3min"'), ("30", '"30d"')]
)
def test_an_ambiguous_period_is_refused(cli, site, managed, tmp_path, period, advice):
    import needle

    create_events(managed)
    managed.commit("events", events(("a", "ann", 2, 1)))
    lake = ("--lake", site.location)
    for command in [
        ("retention", *lake, "--table", "events", "--namespace", "a", "--keep", period),
        ("table", "alter", "events", *lake, "--retention", period),
        ("table", "create", "t", *lake, "--columns", COLUMNS, "--packing-key", "org", "--retention", period),
    ]:
        assert advice in cli.fails(*command)
    with pytest.raises(needle.BadRequestError, match="ambiguous"):
        managed.set_retention("events", "a", period)
    with pytest.raises(needle.BadRequestError, match="ambiguous"):
        managed.create_table("t", COLUMNS, packing_key="org", retention=period)
    managed.expire()
    assert numbers(managed) == [1]


def test_the_daemon_refuses_one_in_its_file(site, tmp_path):
    config = tmp_path / "needled.toml"
    config.write_text(f'[tables.t]\ncolumns = "{COLUMNS}"\npacking_key = "org"\nretention = "12m"\n')
    done = run_needled("--config", config, "--lake", site.location, "--bind", "127.0.0.1:0", status=1)
    assert "12min" in done.stderr


def test_minutes_are_spelled_min(managed):
    create_events(managed, retention="14400min")
    managed.commit("events", events(("a", "ann", 20, 1), ("a", "ann", 5, 2), ("b", "bob", 5, 3)))
    managed.set_retention("events", "a", "2880min")
    managed.expire()
    assert numbers(managed) == [3]


@pytest.mark.parametrize(("stored", "shown"), [('"14400m"', "14400min"), ("864000", "864000s")])
def test_a_stored_period_keeps_its_meaning_and_is_shown_as_it_may_be_given(cli, site, stored, shown):
    with site.open() as lake:
        create_events(lake, retention="77d")
        lake.commit("events", events(("a", "ann", 20, 1), ("a", "ann", 5, 2)))
    site.sql(f"""UPDATE needle_tables SET spec = replace(spec, '"77d"', '{stored}')""")
    with site.open() as lake:
        lake.expire()
        assert numbers(lake) == [2]
    spec = cli.json("table", "show", "events", "--lake", site.location)
    assert spec["retention"] == shown
    cli("table", "create", "--lake", site.location, "--file", "-", input=json.dumps({**spec, "name": "copy"}))
    altered = cli.json("table", "alter", "events", "--lake", site.location, "--add-column", "x:int32")
    assert altered["retention"] == shown
