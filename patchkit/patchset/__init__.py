"""The model of a patchset, its manifest and its patch files."""
