"""Sessions and streams under load and random faults. It exits with 1 on any violation. Linux only.

Sessions run on a Docker engine of the soak's own, which it restarts once. That needs root and dockerd. Without them
they run on your engine, which is never restarted. Half of the streams get a container if there is an image with sh and
git. The seed fixes the work and the order of the faults, but not how the processes interleave.
"""

import argparse
import os
import sys

from benchmarks import soak_sessions, soak_streams
from benchmarks.soak_site import Findings, private_folders


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks soak", description=__doc__)
    parser.add_argument("part", nargs="?", choices=["sessions", "streams"], help="by default, both")
    parser.add_argument("--short", action="store_true", help="the small form that the tests run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=30, help="the longest that each part may take")
    parser.add_argument("--image", default=os.environ.get("TOOLKIT_TEST_BASE_IMAGE"), help="for streams' containers")
    args = parser.parse_args(argv)
    violations = 0
    for part in [args.part] if args.part else ["sessions", "streams"]:
        findings = Findings(args.minutes * 60)
        # Caught twice, so that a failure to clear up cannot hide its cause.
        with findings.catching(), private_folders() as home, findings.catching():
            if part == "sessions":
                soak_sessions.soak(soak_sessions.SHORT if args.short else soak_sessions.FULL, args.seed, home, findings)
            else:
                plan = soak_streams.SHORT if args.short else soak_streams.FULL
                soak_streams.soak(plan, args.seed, args.image, home, findings)
        print(findings.table(f"{part.capitalize()}, seed {args.seed}"), flush=True)
        violations += len(findings.violations)
    sys.exit(1 if violations else 0)
