"""The one builder of the repositories and patchsets that tests need."""

import itertools
import json
import os
import subprocess
import tempfile
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from click.testing import CliRunner

from patchkit.cli import main

_CLOCK = itertools.count(1_600_000_000, 60)


def numbered(count=30, **replaced):
    """A file of distinct lines; `numbered(l5="x")` has x for its fifth."""
    return "".join(f"{replaced.get(f'l{n}', f'line {n}')}\n" for n in range(1, count + 1))


class Repo:
    """A real git repository, or a checkout that patchkit made."""

    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path, files=None):
        Path(path).mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "-q", "-b", "main")
        if files:
            repo.commit(files, "Start")
        return repo

    def raw(self, *args, stdin=None):
        date = f"{next(_CLOCK)} +0200"
        env = dict(os.environ)
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "Test Author", f"GIT_{role}_EMAIL": "author@test.invalid"}
            env[f"GIT_{role}_DATE"] = date
        done = subprocess.run(
            ["git", *map(str, args)], cwd=self.path, env=env, input=stdin, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def git(self, *args, stdin=None):
        return self.raw(*args, stdin=stdin).decode(errors="surrogateescape").rstrip("\n")

    def write(self, files):
        """Write text or bytes to each path; None deletes it."""
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "--all", "--force")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.head

    def mail(self, files, message="Fix the bug", base=True):
        """A `git format-patch` mail that makes `files` of HEAD. The repository stays as it is."""
        start = self.head
        self.commit(files, message)
        options = [f"--base={start}"] if base else []
        text = self.raw("format-patch", "-1", "--stdout", "--full-index", "--binary", *options)
        self.git("reset", "-q", "--hard", start)
        return text

    def diff(self, files):
        """A bare diff that makes `files` of HEAD, with no word of its base."""
        start = self.head
        self.commit(files)
        lines = self.raw("diff", start, "HEAD").splitlines(keepends=True)
        self.git("reset", "-q", "--hard", start)
        headers = (b"diff --git", b"index ", b"new file mode", b"deleted file mode")
        return b"".join(line for line in lines if not line.startswith(headers))

    def add_submodule(self, other, path, url=None):
        self.git("submodule", "add", "-q", url or other.path, path)
        return self.commit(message=f"Add {path}")

    def pin(self, path, commit):
        """Move a submodule's pin in the work tree; commit it with `commit` or `mail`."""
        Repo(self.path / path).git("fetch", "-q")
        Repo(self.path / path).git("checkout", "-q", commit)

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    @property
    def tree(self):
        return self.git("rev-parse", "HEAD^{tree}")

    @property
    def status(self):
        return self.git("status", "--porcelain", "--ignore-submodules=none")

    def snapshot(self):
        """Each file's content and mtime, but for git's own."""
        return {
            str(file.relative_to(self.path)): (file.read_bytes(), file.stat().st_mtime_ns)
            for file in self.path.rglob("*")
            if file.is_file() and ".git" not in file.parts
        }


@dataclass(frozen=True)
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def verdicts(self):
        return {step["id"]: step["verdict"] for step in self.json["targets"][0]["steps"]}


@contextmanager
def fresh_world():
    """A world for one example of a property test, where fixtures are not made anew."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        yield World(Path(folder))


class World:
    """A folder, the current one, with upstreams, `patchsets/` and checkouts."""

    def __init__(self, path):
        self.path = path

    def repo(self, name="upstream", files=None):
        return Repo.create(self.path / "repos" / name, files or {"a.txt": numbered()})

    def patchset(self, upstream, *steps, name="proj", files=None, **keys):
        """Write a patchset and return its folder.

        A step is its manifest entry, but `patch` may be the bytes of a patch, or a list of them;
        bytes alone are a step with an id of p1, p2 and so on.
        """
        folder = self.path / "patchsets" / name
        files, entries = dict(files or {}), []
        for number, step in enumerate(steps, 1):
            entry = {"id": f"p{number}", **({"patch": step} if isinstance(step, bytes) else step)}
            forms = entry.get("patch")
            if isinstance(forms, bytes):
                entry["patch"] = f"{entry['id']}.patch"
                files[entry["patch"]] = forms
            elif isinstance(forms, list) and isinstance(forms[0], bytes):
                entry["patch"] = [f"{entry['id']}-{n}.patch" for n in range(1, len(forms) + 1)]
                files |= zip(entry["patch"], forms, strict=True)
            entries.append(entry)
        url = str(getattr(upstream, "path", upstream))
        manifest = {"format": 1, "upstream": url, **keys, "steps": entries}
        Repo(folder).write({**files, "patchset.yaml": yaml.safe_dump(manifest, sort_keys=False)})
        return folder

    def run(self, *args, code=0, stdin=None):
        """Run patchkit, and insist on its exit `code` unless that is None."""
        result = CliRunner().invoke(main, list(map(str, args)), stdin, catch_exceptions=False)
        ran = Ran(result.exit_code, result.stdout, result.stderr)
        assert code in (None, ran.code), ran.out + ran.err
        return ran

    def apply(self, spec="proj", *options):
        """Apply, and return the checkout in its default place."""
        self.run("apply", spec, *options)
        return Repo(self.path / spec.partition("@")[0])
