import pytest

from patchkit.errors import InvalidInputError
from patchkit.patchset import catalog, ownership
from patchkit.patchset.catalog import load_patchset
from patchkit.patchset.ownership import editable


@pytest.fixture
def shipped(world, monkeypatch):
    world.patchset("../../up", {"run": ["true"]}, files={"probes/p.py": "pass\n"})
    folder = (world.path / "site").joinpath("patchsets")
    folder.parent.mkdir()
    (world.path / "patchsets").rename(folder)
    for module in (catalog, ownership):
        monkeypatch.setattr(module, "shipped_folder", lambda: folder)
    return folder


def test_a_shipped_patchset_is_copied_and_keeps_its_upstream(world, shipped):
    before = (shipped / "proj/patchset.yaml").read_bytes()
    copy = editable(load_patchset("proj"))
    assert copy.folder == world.path / "patchsets/proj"
    assert load_patchset("proj") == copy
    assert copy.upstream == str(world.path / "site/up")
    assert (copy.folder / "probes/p.py").read_text() == "pass\n"
    assert (shipped / "proj/patchset.yaml").read_bytes() == before


def test_an_overridden_upstream_holds_for_the_run_but_is_not_written(world, shipped):
    assert editable(load_patchset("proj", upstream="/other")).upstream == "/other"
    assert load_patchset("proj").upstream == str(world.path / "site/up")


def test_a_source_tree_that_the_user_names_is_their_own(shipped):
    patchset = load_patchset("proj", shipped)
    assert editable(patchset, shipped) is patchset


def test_a_folder_in_the_way_is_not_overwritten(world, shipped):
    (world.path / "patchsets/proj").mkdir(parents=True)
    with pytest.raises(InvalidInputError, match="exists"):
        editable(load_patchset("proj"))
