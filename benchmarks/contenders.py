"""Installs the peers apart from Kickoff, and runs any contender's driver in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import sqlalchemy as sa

ROOT = Path(__file__).parents[1]
PEERS = ROOT / ".venv-peers"
_NO_NETWORK = ("unshare", "--net")
_RESTATE_SERVER = "@restatedev/restate-server@1.8.1"
_QUARTZ_PACKAGES = ("libquartz2-java", "libhikaricp-java", "libc3p0-java", "libslf4j-java", "libpostgresql-jdbc-java")
_QUARTZ_JARS = ("quartz2", "HikariCP", "c3p0", "slf4j-api", "slf4j-nop", "postgresql")


@cache
def peers_python():
    if not PEERS.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    python = PEERS / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "-qqq", "-r", ROOT / "benchmarks" / "peers.txt"], check=True)
    return python


@cache
def quartz_class_path():
    """Debian's jars, unpacked beside the other peers. None where there is no Java or no apt."""
    if not (shutil.which("javac") and shutil.which("apt-get")):
        return None
    folder = peers_python().parents[1] / "quartz"
    jars = [folder / "usr" / "share" / "java" / f"{name}.jar" for name in _QUARTZ_JARS]
    if not all(jar.exists() for jar in jars):
        folder.mkdir(exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", *_QUARTZ_PACKAGES], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
    class_path = ":".join(map(str, [folder, *jars]))
    subprocess.run(["javac", "-cp", class_path, "-d", folder, ROOT / "benchmarks/drivers/WithQuartz.java"], check=True)
    return class_path


@cache
def has_restate():
    """Its server comes from npm, and is only run where it can be cut off from the network."""
    if not (shutil.which("npm") and shutil.which("unshare")) or subprocess.run([*_NO_NETWORK, "true"]).returncode:
        return False
    # Its install scripts report to its makers too.
    options = ["--prefix", peers_python().parents[1] / "restate", "--ignore-scripts", "--no-audit", "--no-fund"]
    subprocess.run(["npm", "install", "--silent", *options, _RESTATE_SERVER], check=True)
    return True


def runs_on(contender, backend):
    if contender == "Quartz":
        return backend == "postgres" and quartz_class_path() is not None
    if contender == "Restate":
        return has_restate()
    if contender == "PgQueuer":
        return "KICKOFF_TEST_POSTGRES_URL" in os.environ
    return contender != "DBOS" or backend != "mysql"


def measure(contender, work, url, **options):
    if contender == "Quartz":
        at = sa.make_url(url)
        jdbc = f"jdbc:postgresql://{at.host}:{at.port or 5432}/{at.database}?user={at.username}&password={at.password}"
        command = ["java", "-cp", quartz_class_path(), "WithQuartz", work, jdbc]
    else:
        python = sys.executable if contender == "Kickoff" else peers_python()
        settings = [f"{name}={value}" for name, value in options.items()]
        command = [python, "-m", f"benchmarks.drivers.with_{contender.lower()}", work, url, *settings]
        command = [*_NO_NETWORK, *command] if contender == "Restate" else command
    output = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])
