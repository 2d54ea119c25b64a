"""One module for each `toolkit` command. `toolkit.cli.main` describes what a module provides."""
