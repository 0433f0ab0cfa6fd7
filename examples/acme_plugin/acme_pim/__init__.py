"""Every run of `xdsl-opt` imports this, so the dialect and its pass load only on first use."""

from importlib import import_module

from xdsl.universe import Universe

UNIVERSE = Universe(
    all_dialects={"acme": lambda: import_module("acme_pim.dialect").ACME},
    all_passes={"lower-acme": lambda: import_module("acme_pim.dialect").LowerAcmePass},
)
