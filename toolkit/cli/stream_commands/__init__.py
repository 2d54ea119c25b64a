"""One module for each `codeless` command. `toolkit.cli.main` describes what a module provides."""
