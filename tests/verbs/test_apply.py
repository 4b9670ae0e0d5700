import os
import sys

import pytest

import patchkit
from tests.repos import Repo, numbered

KERNEL = "#include <cuda_runtime.h>\nvoid f(void *p) { cudaFree(p); }\n"


def test_each_step_is_a_commit_with_the_patch_s_author_and_message(world):
    upstream = world.repo()
    world.patchset(
        upstream,
        upstream.mail({"a.txt": numbered(l3="three")}, "[ROCm] Fix three\n\nIt was wrong."),
        {"id": "bare", "why": "For a reason", "patch": upstream.diff({"b.txt": "new\n"})},
    )
    checkout = world.apply()
    assert checkout.read("a.txt") == numbered(l3="three")
    assert checkout.git("log", "-2", "--format=%an|%B") == (
        "patchkit|bare: For a reason\n\nTest Author|[ROCm] Fix three\n\nIt was wrong."
    )
    assert checkout.git("rev-parse", "HEAD~2") == upstream.head
    assert checkout.status == ""
    checkout.git("fsck", "--strict")


def test_json_has_the_contract_s_shape(world):
    upstream = world.repo()
    url = "https://forge.invalid/o/r/issues/1"
    world.patchset(upstream, {"patch": upstream.mail({"b": "b\n"}), "track": [url]})
    [target] = world.run("apply", "proj@main", "--json").json["targets"]
    assert target["steps"][0].pop("reason")
    assert target == {
        "patchset": "proj",
        "ref": "main",
        "commit": upstream.head,
        "path": str(world.path / "proj"),
        "head": Repo("proj").head,
        "patched_submodules": [],
        "steps": [
            {
                "id": "p1",
                "verdict": "needed",
                "fixed_by": None,
                "suspects": [],
                "tracked": [{"url": url, "state": "unknown"}],
            }
        ],
    }


def test_python_api_applies_and_tells_whether_anything_changed(world):
    upstream = world.repo()
    world.patchset(upstream, upstream.mail({"b": "b\n"}))
    patchset = patchkit.load_patchset("proj")
    first, second = (patchkit.apply(patchset, "main", into="tree") for _ in range(2))
    assert (first.changed, second.changed) == (True, False)
    assert first.steps == second.steps
    assert first.steps[0].verdict is patchkit.Verdict.NEEDED
    assert first.head == Repo("tree").head


def test_patch_that_adds_a_first_line_gives_one_copy_however_often_applied(world):
    upstream = world.repo()
    world.patchset(upstream, upstream.diff({"a.txt": "first\n" + numbered()}))
    checkout = world.apply()
    head, files = checkout.head, checkout.snapshot()
    world.apply(), world.apply()
    assert (checkout.head, checkout.snapshot()) == (head, files)
    assert checkout.read("a.txt") == "first\n" + numbered()


def test_commit_id_owes_nothing_to_the_user_s_settings_clock_or_cache(world, monkeypatch):
    upstream = world.repo(files={"a.txt": numbered(), "k.cu": KERNEL, ".gitattributes": "* text\n"})
    world.patchset(
        upstream,
        upstream.mail({"a.txt": numbered(l3="trailing  ")}),
        upstream.diff({"b.txt": "new\n"}),
        {"hipify": {}},
        {"run": ["{python}", "-c", "open('made', 'w').write('x\\r\\n')"]},
    )
    expected = world.apply().head

    hooks = world.path / "hooks"
    Repo(hooks).write({"reference-transaction": "#!/bin/sh\nexit 1\n"})
    (hooks / "reference-transaction").chmod(0o755)
    (world.path / "ignore").write_text("made\n")
    with open(os.environ["GIT_CONFIG_GLOBAL"], "a") as config:  # noqa: PTH123
        config.write(
            "[user]\nname = Other\nemail = o@x.invalid\n[apply]\nwhitespace = fix\n"
            "[diff]\nnoprefix = true\n[commit]\ngpgsign = true\n[i18n]\ncommitEncoding = latin1\n"
            f"[core]\nautocrlf = true\nhooksPath = {hooks}\nexcludesFile = {world.path}/ignore\n"
        )
    with monkeypatch.context() as patched:
        patched.setenv("XDG_CACHE_HOME", str(world.path / "other-cache"))
        patched.setenv("TZ", "Asia/Kathmandu")
        patched.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00")
        patched.setenv("GIT_DIR", str(upstream.path / ".git"))
        patched.setenv("GIT_INDEX_FILE", str(world.path / "foreign-index"))
        world.run("apply", "proj", "--into", "again")
    again = Repo("again")
    assert (again.head, again.status) == (expected, "")
    assert again.read("a.txt") == numbered(l3="trailing  ")
    assert not (world.path / "foreign-index").exists()


def test_moving_writes_only_the_files_that_differ(world):
    upstream = world.repo(files={"a.txt": numbered(), "k.cu": KERNEL, "v": "1\n", "gone/x": "x\n"})
    old = upstream.head
    world.patchset(upstream, upstream.mail({"a.txt": numbered(l3="x")}), {"hipify": {}})
    upstream.commit({"v": "2\n", "gone/x": None})
    checkout = world.apply(f"proj@{old}")
    os.utime(checkout.path / "a.txt", (1, 1))
    before = checkout.snapshot()
    after = world.apply("proj@main").snapshot()
    assert "hipFree" in checkout.read("k.cu")
    assert {name for name in before if before[name] != after.get(name)} == {"v", "gone/x"}
    assert not (checkout.path / "gone").exists()


def test_binary_rename_mode_crlf_latin_1_and_odd_paths_give_git_s_tree(world):
    files = {"old name": numbered(), "run.sh": "x\n", "dos": b"a\r\nb\r\n", "l1": b"caf\xe9\n"}
    upstream = world.repo(files=files | {"blob": bytes(range(256)), "to-link": "x\n", "d/f": "f\n"})
    (upstream.path / "run.sh").chmod(0o755)
    (upstream.path / "to-link").unlink()
    (upstream.path / "to-link").symlink_to("run.sh")
    upstream.git("rm", "-qr", "d")
    changes = {
        "old name": None,
        'né/w "name"': numbered(l9="x"),
        "dos": b"a\r\nc\r\n",
        "l1": b"th\xe9\n",
        "blob": bytes(range(255, -1, -1)),
        "empty": "",
        "d": "now a file\n",
    }
    world.patchset(upstream, upstream.mail(changes))
    expected = upstream.git("rev-parse", "HEAD@{1}^{tree}")
    checkout = world.apply()
    assert (checkout.tree, checkout.status) == (expected, "")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_patchset_checked_out_with_crlf_gives_the_same_commit(world, line_end):
    upstream = world.repo(files={"a.txt": numbered().replace("\n", line_end)})
    patch = upstream.mail({"a.txt": numbered(l3="x").replace("\n", line_end)}, "Fix\n\nTwo\nlines")
    folder = world.patchset(upstream, patch)
    expected = world.apply().head
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert world.apply().head == expected


def test_patch_that_only_adds_the_final_newline_is_exact_both_ways(world):
    upstream = world.repo(files={"a": "x"})
    world.patchset(upstream, upstream.mail({"a": "x\n"}))
    checkout = world.apply()
    assert checkout.read("a") == "x\n"
    world.run("reset", "proj")
    assert checkout.read("a") == "x"


def test_patch_that_upstream_took_is_skipped_and_an_older_ref_still_gets_it(world):
    upstream = world.repo()
    old = upstream.head
    edits = [{"l3": "a"}, {"l15": "b"}, {"l27": "c"}]
    world.patchset(upstream, *(upstream.mail({"a.txt": numbered(**edit)}) for edit in edits))
    upstream.commit({"a.txt": numbered(l15="b")})
    for ref, second in (("main", "merged"), (old, "needed")):
        ran = world.run("apply", f"proj@{ref}", "--json")
        assert ran.verdicts == {"p1": "needed", "p2": second, "p3": "needed"}
        assert Repo("proj").read("a.txt") == numbered(l3="a", l15="b", l27="c")


def test_the_form_that_fits_is_used(world):
    upstream = world.repo(files={"old.txt": numbered()})
    first, old = upstream.mail({"old.txt": numbered(l3="x")}), upstream.head
    upstream.commit({"old.txt": None, "new.txt": "rewritten\n"})
    world.patchset(upstream, {"patch": [first, upstream.mail({"new.txt": "fixed\n"})]})
    assert world.apply("proj@main").read("new.txt") == "fixed\n"
    assert world.apply(f"proj@{old}").read("old.txt") == numbered(l3="x")


def test_in_names_the_folder_that_paths_start_from(world):
    upstream = world.repo(files={"src/a.txt": numbered()})
    patch = world.repo("other").mail({"a.txt": numbered(l3="x")}, base=False)
    world.patchset(upstream, {"patch": patch, "in": "src/"})
    assert world.apply().read("src/a.txt") == numbered(l3="x")


def test_conflict_exits_3_and_leaves_the_checkout_as_it_was(world):
    upstream = world.repo()
    world.patchset(
        upstream, upstream.mail({"b": "b\n"}), upstream.mail({"a.txt": numbered(l3="x")})
    )
    checkout = world.apply("proj@main")
    before = checkout.head, checkout.snapshot()
    upstream.commit({"a.txt": numbered(l3="something quite different")})
    ran = world.run("apply", "proj@main", "--json", code=3)
    assert ran.verdicts == {"p1": "needed", "p2": "conflict"}
    assert "--keep-conflict" in ran.err
    assert (checkout.head, checkout.snapshot()) == before
    world.run("apply", "proj@main", "--into", "deep/new", code=3)
    assert not (world.path / "deep").exists()


@pytest.mark.parametrize(
    ("when", "flags", "verdict"),
    [
        ({"version": ">=0.20"}, [], "needed"),
        ({"version": "<0.20"}, [], "excluded"),
        ({"rocm": ">=6"}, [], "needed"),
        ({"rocm": ">=6"}, ["--rocm", "5.7"], "excluded"),
        ({"gfx": ["gfx803"]}, [], "excluded"),
        ({"gfx": ["gfx803"]}, ["--gfx", "gfx906,gfx803"], "needed"),
        ({"with": ["torch>=2.5"]}, [], "excluded"),
        ({"with": ["torch>=2.5"]}, ["--with", "Torch==2.5.0a0"], "needed"),
        ({"with": ["torch>=2.5"]}, ["--with", "dist/torch-2.4.1-py3-none-any.whl"], "excluded"),
    ],
)
def test_when_compares_release_numbers_and_flags(world, when, flags, verdict):
    upstream = world.repo(files={"version.txt": "0.20.0a0\n"})
    step = {"patch": upstream.mail({"b": "b\n"}), "when": when}
    world.patchset(upstream, step, version={"file": "version.txt"})
    assert world.run("apply", "proj", "--json", *flags).verdicts == {"p1": verdict}


def test_unreadable_version_stops_the_run_unless_the_step_is_excluded_anyway(world):
    upstream = world.repo()
    step = {"patch": upstream.mail({"b": "b\n"}), "when": {"version": ">=1", "rocm": ">=6"}}
    world.patchset(upstream, step, version={"file": "version.txt"})
    assert "version.txt does not exist" in world.run("apply", "proj", code=2).err
    assert world.run("apply", "proj", "--rocm", "5.2", "--json").verdicts == {"p1": "excluded"}


def test_run_step_commits_ignored_outputs_but_no_bytecode_in_a_fixed_environment(
    world, monkeypatch
):
    script = (
        "import os, py_compile\npy_compile.compile('gen.py')\nos.remove('old')\n"
        "open('out.hip', 'w').write(os.environ.get('HIP_PATH', os.environ['PATCHKIT_ROCM']))\n"
    )
    upstream = world.repo(files={"t/gen.py": script, "t/old": "x", ".gitignore": "*.hip\n"})
    world.patchset(upstream, {"run": ["{python}", "gen.py"], "in": "t"})
    monkeypatch.setenv("HIP_PATH", "/from/the/host")
    checkout = world.apply("proj", "--rocm", "5.7")
    assert checkout.git("show", "--name-status", "--format=") == "D\tt/old\nA\tt/out.hip"
    assert checkout.read("t/out.hip") == "5.7"


def test_applying_again_changes_nothing_even_if_a_run_step_never_repeats(world):
    command = [sys.executable, "-c", "import time; open('now', 'w').write(str(time.time()))"]
    world.patchset(world.repo(), {"run": command})
    assert world.apply().head == world.apply().head


def test_editing_a_run_step_s_script_runs_it_again(world):
    step = {"run": ["{python}", "{patchset}/gen.py"]}
    upstream = world.repo()
    for text in "ab":
        world.patchset(upstream, step, files={"gen.py": f"open('out', 'w').write('{text}')"})
        assert world.apply().read("out") == text


def test_failing_run_step_shows_its_output_and_makes_no_checkout(world):
    world.patchset(world.repo(), {"run": ["{python}", "-c", "exit('no ' + 'luck')"]})
    assert "no luck" in world.run("apply", "proj", code=1).err
    assert not (world.path / "proj").exists()


def test_result_can_be_pushed_to_a_fork(world):
    upstream = world.repo()
    upstream.commit({"a.txt": numbered(l1="newer")})
    world.patchset(f"file://{upstream.path}", upstream.mail({"b": "b\n"}))
    upstream.git("clone", "-q", "--bare", ".", world.path / "fork.git")
    checkout = world.apply()
    checkout.git("push", "-q", world.path / "fork.git", "HEAD:refs/heads/rocm")
    assert Repo("fork.git").git("show", "rocm:b") == "b"


def test_reset_returns_to_upstream_and_keeps_the_user_s_commits(world):
    upstream = world.repo()
    world.patchset(upstream, upstream.mail({"b": "b\n"}))
    checkout = world.apply()
    patched, mine = checkout.head, checkout.commit({"mine": "x\n"})
    checkout.write({"a.txt": "edited\n"})
    assert "a.txt" in world.run("reset", "proj", code=1).err
    checkout.git("stash")
    [kept] = world.run("reset", "proj", "--json").json["kept"]
    assert (checkout.head, checkout.status) == (upstream.head, "")
    assert checkout.git("rev-parse", kept["branch"]) == mine
    assert world.apply().head == patched


def test_reset_refuses_a_repository_that_patchkit_never_touched(world):
    assert "not a checkout" in world.run("reset", world.repo().path, code=2).err
