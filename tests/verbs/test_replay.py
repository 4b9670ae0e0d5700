import json
import shutil
from pathlib import Path

import pytest

from tests.build.projects import build, plain_project
from tests.repos import Repo, numbered

RECORD = Path("dist/out.txt.provenance.json")


@pytest.fixture
def upstream(world):
    upstream = world.repo()
    upstream.add_submodule(world.repo("inner"), "lib")
    step = {"patch": upstream.mail({"a.txt": numbered(l5="x")}), "when": {"gfx": ["gfx803"]}}
    plain_project(world, step, upstream=upstream)
    build(world, "proj", "--gfx", "gfx803")
    return upstream


def test_a_record_leads_to_its_commit_after_upstream_has_moved(world, upstream, monkeypatch):
    record = json.loads(RECORD.read_text())
    upstream.commit({"b.txt": "later"})
    monkeypatch.setenv("XDG_CACHE_HOME", str(world.path / "another-cache"))
    RECORD.write_text(RECORD.read_text(), encoding="utf-8-sig", newline="\r\n")

    world.run("apply", "--replay", RECORD, "--into", "again")

    assert Repo("again").head == record["head"]
    pin = Repo("again/lib").head
    assert record["submodules"] == [{"path": "lib", "upstream": pin, "head": pin}]


def test_another_commit_is_reported_with_what_changed(world, upstream):
    other = upstream.mail({"a.txt": numbered(l5="y")})
    plain_project(world, other, upstream.mail({"c.txt": "c"}), upstream=upstream)

    error = world.run("apply", "--replay", RECORD, code=1).err

    assert "the patch of p1 has changed" in error
    assert "the step p2 is new" in error


def test_an_archive_given_for_the_build_is_taken_from_the_record(world):
    archive = shutil.make_archive("source", "gztar", world.repo().path, "a.txt")
    plain_project(world, upstream="/nowhere")
    head = build(world, "proj", "--upstream", archive)["head"]

    world.run("apply", "--replay", RECORD)

    assert Repo("proj").head == head


def test_a_damaged_record_changes_nothing(world, upstream):
    record = json.loads(RECORD.read_text())
    faults = {
        "Upgrade patchkit": json.dumps(record | {"format": 2}),
        "`commit` is not a full commit id": json.dumps(record | {"commit": "--upload-pack=x"}),
        "`id` is missing": json.dumps(record | {"steps": [1]}),
        "not a ROCm release": json.dumps(record | {"target": record["target"] | {"rocm": "x"}}),
        "`format` is missing": "[]",
        "not a provenance record": "[" * 100_000,
    }
    for said, text in faults.items():
        RECORD.write_text(text)
        error = world.run("apply", "--replay", RECORD, code=2).err
        assert said in error
        assert str(RECORD) in error
    assert not Path("proj").exists()
