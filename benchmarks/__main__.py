"""usage: python3 scripts/dev.py bench [NAME [ARGS]]      NAME defaults to `cells`"""

import compileall
import sys
from importlib import import_module
from pathlib import Path

names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef main(" in path.read_text())
arguments = sys.argv[1:]
name = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "cells"
if name not in names:
    sys.exit(f"There is no benchmark {name!r}. Choose from: {', '.join(names)}.")
compileall.compile_dir(Path(__file__).parent.parent / "toolkit", quiet=1)  # As an installed package is.
import_module(f"benchmarks.{name}").main(arguments)
