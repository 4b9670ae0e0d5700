"""Generated trees, with all that patches tend to get wrong."""

from hypothesis import Phase, settings
from hypothesis import strategies as st

# Each example runs git hundreds of times, too slow for shrinking.
few_examples = settings(max_examples=10, phases=[Phase.explicit, Phase.generate])

_PATHS = ["a", "b c.txt", "d/e", "d/é", 'q"uote', "d", "tab\there"]
_LINES = [b"x\n", b"y\r\n", b"-- \n", b"\n", b"--- a/x\n", b"caf\xe9\n", b"From me\n", b"end"]

texts = st.lists(st.sampled_from(_LINES), max_size=8).map(b"".join)
_files = st.tuples(st.sampled_from(["100644", "100755"]), texts)
_links = st.tuples(st.just("120000"), st.sampled_from([b"a", b"../out"]))
_binaries = st.tuples(st.just("100644"), st.binary(max_size=40).map(lambda data: b"\0" + data))


def _trees(entries):
    found = st.dictionaries(st.sampled_from(_PATHS), entries, min_size=1, max_size=4)
    return found.filter(lambda tree: not ("d" in tree and any("/" in path for path in tree)))


trees = _trees(_files | _links | _binaries)
text_trees = _trees(_files)


def write_tree(repo, tree):
    """Commit exactly `tree`."""
    repo.git("read-tree", "--reset", "-u", repo.git("mktree", stdin=b""))
    for path, (mode, content) in tree.items():
        blob = repo.git("hash-object", "-w", "--stdin", stdin=content)
        repo.git("update-index", "--add", "--cacheinfo", f"{mode},{blob},{path}")
    repo.git("checkout-index", "-a")
    return repo.commit()
