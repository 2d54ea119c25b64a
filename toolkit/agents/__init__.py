"""Runs the roles of a stream in Pi: preflight, panes, dispatch, and the extensions under `pi/`."""
