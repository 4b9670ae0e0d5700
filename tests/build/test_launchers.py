import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.build.projects import build, need, plain_project

MAKEFILE = "out: a.o main.o\n\t$(CC) -o out $^\n"
SOURCES = {
    "a.c": "int a(void) { return 42; }\n",
    "main.c": "int a(void);\nint main(void) { return a(); }\n",
}


@pytest.fixture
def project(world):
    need("make", "cc")
    upstream = world.repo(files={"Makefile": MAKEFILE, **SOURCES})
    return plain_project(world, upstream=upstream, commands=[["make"]], artifacts=["out"])


@pytest.fixture
def distccd(tmp_path, monkeypatch):
    """The log of a compile server on loopback, without which no compilation succeeds."""
    need("distcc", "distccd")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    monkeypatch.setenv("DISTCC_HOSTS", f"127.0.0.1:{port}")
    monkeypatch.setenv("DISTCC_FALLBACK", "0")
    monkeypatch.setenv("DISTCC_DIR", str(tmp_path))
    log = tmp_path / "distccd.log"
    command = ["distccd", "--daemon", "--no-detach", "--log-stderr", "--log-level=info", "--jobs=2"]
    command += ["--listen=127.0.0.1", "--allow=127.0.0.1", f"--port={port}"]
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as server:
        try:
            while "listening on" not in log.read_text():
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            yield log
        finally:
            server.terminate()


def test_a_changed_file_is_all_that_is_compiled_again(world, project):
    build(world, "proj", "--launcher", "none")
    project.commit({"a.c": "int a(void) { return 7; }\n"})

    log = Path(build(world, "proj", "--launcher", "none")["log"]).read_text()

    assert re.findall(r"-c -o (\S+)", log) == ["a.o"]
    assert subprocess.run(["dist/out"]).returncode == 7


def test_ccache_is_used_when_present(world, project, tmp_path, monkeypatch):
    need("ccache")
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))

    build(world, "proj")
    build(world, "proj", "--clean")
    build(world, "proj", "--clean", "--launcher", "none")

    statistics = subprocess.check_output(["ccache", "--print-stats"], text=True).splitlines()
    assert {"cache_miss\t2", "direct_cache_hit\t2"} <= set(statistics)


def test_distcc_compiles_on_the_server(world, project, distccd):
    build(world, "proj", "--launcher", "distcc", "--build-dir", "a $pace")

    assert subprocess.run(["dist/out"]).returncode == 42
    assert distccd.read_text().count("COMPILE_OK") == 2
