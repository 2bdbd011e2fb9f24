"""The TUI. It shows state and calls the workbench, and does no I/O of its own."""
