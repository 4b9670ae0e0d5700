"""Reading what `import` is given, as patches that are ready to be stored."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.cache import scratch_folder
from patchkit.errors import InvalidInputError, PatchkitError, suggestion
from patchkit.git.store import Store
from patchkit.git.tree import Tree, join
from patchkit.patchset import series
from patchkit.patchset.mail import Author
from patchkit.patchset.manifest import locate
from patchkit.patchset.origins import purpose, tracked_urls
from patchkit.patchset.patch import MAX_BYTES, Patch, parse_patches, read_bytes
from patchkit.patchset.series import Listed
from patchkit.patchset.writing import as_patch_file
from patchkit.stack.diffs import diffs_between

_RANGE = re.compile(
    r"(?:(?P<repository>.+)@)?(?P<start>[^@:.][^@:]*?)(?<!\.)\.\.(?P<end>[^@:./][^@:]*)"
)
_ENCODED = re.compile(rb"(?im)\A\xff\xfe|\A\xfe\xff|^content-transfer-encoding: *(base64|quoted)")
_FIRST_OF_SERIES = re.compile(rb"^Subject: \[[^]]* 0+/\d+\]", re.MULTILINE)
_SAME_FIRST_FOLDER = re.compile(rb"^--- ([^/\s]+)/.*\n\+\+\+ \1/", re.MULTILINE)


@dataclass(frozen=True)
class Incoming:
    patch: Patch
    content: bytes
    """The file to store: the original, where that is one patch in plain text at -p1."""
    title: str
    why: str
    track: tuple[str, ...]
    folder: str = ""
    is_hipified: bool = False


@dataclass(frozen=True)
class Reader:
    store: Store
    upstream: str
    project_names: Collection[str]
    strip: int | None
    folder: str

    def read(self, source: str) -> list[Incoming]:
        path = Path(source)
        if path.exists():
            found = [each for listed in self._list(path) for each in self._file(listed)]
        elif revisions := _RANGE.fullmatch(source):
            found = list(self._commits(**revisions.groupdict()))
        elif source.startswith(("http://", "https://")):
            found = self._url(source)
        else:
            siblings = (str(path.parent / each.name) for each in path.parent.glob("*"))
            raise InvalidInputError(
                f"{source} is not a file, a folder, a URL or a range of commits",
                hint=suggestion(source, siblings)
                or "A range is written [REPOSITORY@]BASE..BRANCH.",
            )
        if not found:
            raise InvalidInputError(
                f"{source} holds no patches",
                hint="A folder needs a series file, or *.patch or *.diff files at its top."
                if path.exists()
                else "In BASE..BRANCH, the branch must have commits that the base lacks.",
            )
        return found

    def _list(self, path: Path) -> list[Listed]:
        if found := series.find_series(path):
            return list(series.read_series(found))
        if not path.is_dir():
            return [Listed(path)]
        return [
            *map(Listed, series.patches_in(path)),
            *series.read_phases(path, self.project_names),
        ]

    def _file(self, listed: Listed) -> Iterator[Incoming]:
        data = read_bytes(listed.file)
        is_cover_letter = _FIRST_OF_SERIES.search(data) and b"\n+++ " not in data
        return iter(()) if is_cover_letter else self._patches(data, listed)

    def _patches(self, data: bytes, listed: Listed) -> Iterator[Incoming]:
        strip = self.strip if listed.strip is None else listed.strip
        if strip is None and (same := _SAME_FIRST_FOLDER.search(data)):
            raise InvalidInputError(
                f"{listed.file}: cannot tell whether {same[1].decode('latin-1')}/ is a folder of "
                "the tree or a prefix to strip",
                hint="Say which: --strip 0 keeps it, --strip 1 drops it.",
            )
        patches = parse_patches(data, listed.file, 1 if strip is None else strip)
        is_as_given = len(patches) == 1 and strip in (None, 1) and not _ENCODED.search(data)
        for patch in patches:
            why = purpose(patch)
            stem = re.sub(r"^\d+[-_]", "", listed.file.stem)
            yield Incoming(
                patch=patch,
                content=data if is_as_given else _rewritten(patch),
                title=stem if len(patches) == 1 and stem else patch.subject,
                why=f"{why}. {listed.comment}" if why and listed.comment else why or listed.comment,
                track=tuple(tracked_urls(patch)),
                folder=join(self.folder, listed.folder),
                is_hipified=listed.is_hipified,
            )

    def _url(self, url: str) -> list[Incoming]:
        from patchkit.forge.patches import download_patch, page_of

        if self.store.offline:
            raise PatchkitError(
                "a URL cannot be imported with --offline", hint="Give a saved file."
            )
        with scratch_folder() as folder:
            download_patch(url, folder / "download", limit=MAX_BYTES, progress=self.store.progress)
            data = (folder / "download").read_bytes()
        page = page_of(url)
        name = Path((page or url).partition("://")[2].rpartition("@")[2].partition("?")[0])
        return [
            replace(
                each,
                title=each.patch.subject or each.title,
                track=tuple(dict.fromkeys([*filter(None, [page]), *each.track])),
            )
            for each in self._patches(data, Listed(name))
        ]

    def _commits(self, repository: str | None, start: str, end: str) -> Iterator[Incoming]:
        store = self.store
        mirror = store.mirror(locate(repository, Path.cwd()) if repository else self.upstream)
        tip = Tree(store, mirror, mirror.url, mirror.resolve(end, {}))
        try:
            first = mirror.resolve(start, {})
        except InvalidInputError:
            upstream = store.mirror(self.upstream)  # Forks seldom have upstream's tags.
            first = upstream.resolve(start, {})
            store.borrow(upstream.git_dir)
        store.borrow(mirror.git_dir)
        ids = store.git.text(
            "rev-list", "--reverse", "--topo-order", tip.commit, f"^{first}"
        ).split()
        commits = [store.commit(id) for id in ids]
        for commit in commits:
            if len(commit.parents) != 1:
                raise InvalidInputError(
                    f"{commit.id[:8]} ({commit.subject}) is a merge, which a patch cannot hold",
                    hint="Rebase the branch onto upstream, or give a range without it.",
                )
            before, after = (
                store.compare(commit.id, commit.parents[0]),
                store.compare(commit.parents[0], commit.id),
            )
            tip.fetch(
                entry.id for entry in (*before.values(), *after.values()) if entry and entry.is_blob
            )
            if diffs := diffs_between(store, before, after):
                author = Author(**vars(commit.author))
                patch = Patch(
                    Path(commit.id[:8]), diffs, commit.message, author, commits[0].parents[0]
                )
                yield Incoming(
                    patch,
                    as_patch_file(patch),
                    commit.subject,
                    purpose(patch),
                    tuple(tracked_urls(patch)),
                    self.folder,
                )
            else:
                store.progress.note(f"{commit.id[:8]} ({commit.subject}) changes nothing: skipped")


def _rewritten(patch: Patch) -> bytes:
    content = as_patch_file(patch)
    # CRLF is how a reader learns that a CRLF file's own line ends may have been lost.
    return content.replace(b"\n", b"\r\n") if patch.saved_with_crlf else content
