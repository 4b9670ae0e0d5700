"""An upstream whose bug comes, goes and comes back, with a patch and a probe for it."""

from tests.repos import numbered

# It logs each run, so that a test can tell what the cache has saved.
PROBE = """\
echo run >> "${1#log=}"
test -f a.txt || exit 125
grep -q CRASH a.txt && { echo "cannot parse a.txt"; exit 2; }
! grep -q BUG a.txt
"""


class Life:
    """Upstream starts with the bug, at the tag v1."""

    def __init__(self, world):
        self.world = world
        self.upstream = world.repo(files={"a.txt": numbered(l10="BUG"), "b.txt": numbered()})
        self.start = self.upstream.head
        self.upstream.git("tag", "v1")
        self.patch = self.upstream.mail({"a.txt": numbered(l10="cured")})
        self.folder = world.path / "patchsets/proj"
        self._log = world.path / "probe.log"
        self._log.touch()

    def probe(self, paths=("a.txt",)):
        return {"run": ["sh", "{patchset}/probes/bug.sh", f"log={self._log}"], "paths": list(paths)}

    def patchset(self, *others, probed=True, refs=("main",), url=None, **keys):
        """Write the patchset: the steps `others`, then the step `fix` with `keys`."""
        step = {"id": "fix", "patch": self.patch, **({"probe": self.probe()} if probed else {})}
        steps, files = (*others, step | keys), {"probes/bug.sh": PROBE}
        return self.world.patchset(url or self.upstream, *steps, files=files, refs=list(refs))

    def change(self, line, message="Change", **others):
        """Commit `line` in the bug's place: "cured" is the patch, "BUG" the bug."""
        return self.upstream.commit({"a.txt": numbered(l10=line, **others)}, message)

    def noise(self):
        return self.upstream.commit({"b.txt": numbered(l1=self.upstream.head)})

    @property
    def probe_runs(self):
        return len(self._log.read_text().split())

    @property
    def manifest(self):
        return self.folder / "patchset.yaml"
