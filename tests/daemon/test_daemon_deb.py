"""The .deb, unpacked outside the checkout."""

import json
import re
import shutil
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.daemon import Daemon
from support.installed import check_sql
from support.paths import BUILD_DIR

pytestmark = [pytest.mark.services, pytest.mark.unsanitized]

UNIT = "lib/systemd/system/needled.service"


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    output("cpack", "--config", BUILD_DIR / "CPackConfig.cmake", "-B", folder, cwd=folder)
    (deb,) = folder.glob("needle_*.deb")
    output("dpkg-deb", "--raw-extract", deb, folder / "root")
    return deb, folder / "root"


def test_it_indexes_and_serves(package, tmp_path):
    root = package[1]
    needle, index = root / "usr/bin/needle", tmp_path / "index"
    (tmp_path / "lake").mkdir()
    pq.write_table(pa.table({"k": ["a", "b"], "v": [1, 2]}), tmp_path / "lake" / "rows.parquet")
    output(needle, "index", "--data", "lake", "--index", index, "--key-column", "k", cwd=tmp_path)
    assert json.loads(output(needle, "query", "b", "--index", index, "--json"))["rows"] == [
        {"k": "b", "v": 2}
    ]

    command = re.search(r"^ExecStart=(.*)", (root / UNIT).read_text(), re.MULTILINE)[1].split()
    program = [f"{root}{word}" if word.startswith("/") else word for word in command]
    with Daemon("--index", index, program=program) as daemon:
        assert daemon.query(key="a").json()["rows"] == [{"k": "a", "v": 1}]
    check_sql(root, needle, program, index, "a", 1)
    worker = root / "usr/lib/needle/needle-sql-worker"
    for binary in (needle, program[0], worker, root / "usr/lib/libneedle.so.1"):
        assert str(BUILD_DIR) not in output("readelf", "--dynamic", binary)


def test_its_dependencies_and_files(package):
    deb, root = package
    depends = output("dpkg-deb", "--field", deb, "Depends")
    wanted = {"libmicrohttpd12", "libsqlite3-0", "libcurl4", "libpq5", "libseccomp2", "libstdc++6"}
    assert wanted <= set(re.split("[ ,\n]", depends))
    assert "Conf needle " in output("apt-get", "install", "--simulate", "--reinstall", deb)
    listing = output("dpkg-deb", "--contents", deb)
    assert re.search(r"^-rw------- root/root .* \./etc/needle/needled\.env$", listing, re.MULTILINE)
    assert re.search(r"^-rwxr-xr-x root/root .* \./usr/lib/needle/needle-sql-worker$", listing, re.MULTILINE)
    assert re.search(r"^-rw-r--r-- root/root .* \./usr/lib/needle/libduckdb\.so$", listing, re.MULTILINE)
    for name in [*(root / "DEBIAN/conffiles").read_text().split(), "/usr/include/needle/needle.h"]:
        assert f" .{name}\n" in listing
    assert (root / "DEBIAN/shlibs").read_text().startswith("libneedle 1 needle (= ")
    for script in ("postinst", "prerm", "postrm"):
        output("sh", "-n", root / "DEBIAN" / script)


def test_systemd_accepts_the_unit(package, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    unit = tmp_path / "needled.service"
    text = (package[1] / UNIT).read_text().replace("=/usr/bin/", f"={package[1]}/usr/bin/")
    unit.write_text(text)
    assert "needled.service" not in output("systemd-analyze", "verify", unit, stderr=subprocess.STDOUT)
