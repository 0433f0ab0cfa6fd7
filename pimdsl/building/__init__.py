"""Building and rewriting IR, for passes, strategies and plug-ins."""
