"""Tables that can be pasted into the manual."""


def markdown_table(header, rows):
    """The first column is aligned left, and the others right."""
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
