"""Streams: one branch, worktree and container each, moving one change at a time. Every function here blocks."""
