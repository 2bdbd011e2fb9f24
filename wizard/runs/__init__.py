"""Runs: starting, following and stopping them, and what is kept of them on this machine."""
