"""Writes lib/parquet/metadata/java_zones.inc from the offsets that the installed Spark applies.

Usage: python spark_zones.py JAR

JAR is Spark's spark-sql-api_*.jar. A system's own time zone database would not do: since 2022 most have kept
the early history of about a hundred zones that Java has merged with others.
"""

import collections
import json
import sys
import textwrap
import zipfile

JULIAN_YEAR_1 = -719164 * 86400
CALENDAR_SWITCHES = 13  # the dates before 1582-10-15 at which the two calendars drift further apart

HEAD = """\
/* The names of time zones, their modern standard offset, the shift of their earliest times, and each later
 * change of that shift, in seconds. The offsets are the tz database's. Do not edit; to make it again, run
 *     python tests/parquet/spark_zones.py "$SPARK_HOME"/jars/spark-sql-api_*.jar
 *         > lib/parquet/metadata/java_zones.inc */
"""


def read_table(jar):
    with zipfile.ZipFile(jar) as archive:
        return json.loads(archive.read("julian-gregorian-rebase-micros.json"))


def render(table):
    names = collections.defaultdict(list)
    for zone in table:
        (_, first), *changes = list(zip(zone["switches"], zone["diffs"], strict=True))[CALENDAR_SWITCHES:]
        names[JULIAN_YEAR_1 - zone["switches"][0], first, tuple(changes)].append(zone["tz"])
    text = HEAD
    for (standard, first, changes), group in names.items():
        quoted = '"\n "'.join(
            textwrap.wrap(" ".join(group), 100, drop_whitespace=False, break_on_hyphens=False)
        )
        later = ", ".join(f"{{{at}, {shift}}}" for at, shift in changes or [(0, 0)])
        text += f'{{"{quoted}", {standard}, {first}, {{{later}}}}},\n'
    return text


if __name__ == "__main__":
    sys.stdout.write(render(read_table(sys.argv[1])))
