"""The subcommands. Each module has `configure(parser)` and `execute(arguments) -> exit status`."""
