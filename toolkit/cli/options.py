"""Options that several commands share."""

import argparse


def add_project(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--project", metavar="DIR", help="the project (default: the git top level, else this folder)")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print exactly one JSON value")


def add_session(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("session", metavar="ID", help="a Session's ID, a unique prefix of it, or its name")
