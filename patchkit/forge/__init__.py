"""Downloads, and the state of issues and pull requests: the only HTTP."""
