"""Running git: mirrors, trees with their submodules, and checkouts."""
