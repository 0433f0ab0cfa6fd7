"""Looking into a module and into a folder."""


def ops_of(module, kind):
    return [op for op in module.walk() if isinstance(op, kind)]


def contents(folder):
    """The bytes of each file, at any depth."""
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
