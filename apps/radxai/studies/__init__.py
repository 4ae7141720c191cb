"""One package per paper. Each has `study.reproduce(options)`, its settings, and `presets.toml`."""
