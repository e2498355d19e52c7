"""From format 3's one record for every column to format 4's record for each type of column.

Like every migration, this works on plain data alone. It spells out the names of format 4, so that
it stays valid however the classes change.
"""

from typing import Any

# Format 3 gave every column all of these fields. In format 4 each kind keeps those that it used.
_FIELDS_BY_KIND = {
    "numeric": (),
    "categorical": ("levels", "one_hot", "format_1", "rare_share", "is_constant"),
    "datetime": ("zone", "n_time_parts"),
    "text": (),
    "sequence": ("fields",),
    "ignored": (),
}


def with_typed_columns(transform: dict[str, Any]) -> dict[str, Any]:
    """Format 4's "transform" record from format 3's, which is left as it is."""
    layout = transform["layout"]
    layout = layout | {"columns": [_typed_column(column) for column in layout["columns"]]}
    expansions = []
    for expansion in transform.get("expansions", ()):
        if expansion["record"] == "history":
            fields = [_typed_column(field) for field in expansion["fields"]]
            expansion = expansion | {"fields": fields}
        expansions.append(expansion)
    return transform | {"layout": layout, "expansions": expansions}


def _typed_column(column: dict[str, Any]) -> dict[str, Any]:
    """A column that came through an earlier migration lacks the fields that have their default."""
    kind = column.get("kind", "numeric")
    typed: dict[str, Any] = {"record": f"column: {kind}"}
    typed |= {name: column[name] for name in ("name", *_FIELDS_BY_KIND[kind]) if name in column}
    if "fields" in typed:
        typed["fields"] = [_typed_column(field) for field in typed["fields"]]
    return typed
