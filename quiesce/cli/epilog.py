"""The examples at the end of a command's help."""


def example(*lines: str) -> str:
    """Return an epilog of example commands, marked so that click does not wrap them."""
    return "\b\nExample:\n" + "\n".join(f"  quiesce {line}" for line in lines)
