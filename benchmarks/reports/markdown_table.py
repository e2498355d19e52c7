"""Tables that can be pasted into the manual."""


def markdown_table(header, rows):
    """The first column is aligned left, and the others right."""
    alignments = ["---"] + ["---:"] * (len(header) - 1)
    lines = [header, alignments, *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
