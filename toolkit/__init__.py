"""Persistent TypeScript Cells in locked-down containers, and parallel agent streams on one repository."""

__version__ = "0.1.0"
