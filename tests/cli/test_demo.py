import os
import re
from pathlib import Path

from tests.repos import Repo


def test_demo_shows_the_life_of_a_patch_and_leaves_a_folder_that_works(world, capfd, monkeypatch):
    Path(os.environ["GIT_CONFIG_GLOBAL"]).write_text("")
    assert "$ patchkit apply loud@v1.0" in world.run("demo").out
    assert re.findall(r"(?m)^round-up +(\w+) +the probe", capfd.readouterr().out) == [
        *("needed", "fixed", "needed")
    ]
    monkeypatch.chdir("patchkit-demo")
    assert "until:" in Path("patchsets/loud/patchset.yaml").read_text()
    world.run("status", "loud", "--check")
    world.run("apply", "loud@v1.0")
    assert "hipMalloc" in Repo("loud").read("kernels/gain.cu")


def test_demo_overwrites_nothing(world):
    Repo("mine").write({"notes": "x"})
    assert "not empty" in world.run("demo", "mine", code=2).err
