"""The declared options, outputs and presets. Light enough for `--help` to import."""
