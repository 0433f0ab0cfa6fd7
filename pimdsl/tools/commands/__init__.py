"""The commands of `pimdsl`, one to a module. Each has `add_arguments(parser)` and `run(args)`."""
