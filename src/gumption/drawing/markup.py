"""HTML and SVG in which text stays text: every string is escaped unless `tag` made it."""

from html import escape


class Markup(str):
    """The output of `tag`."""


def tag(name: str, classes: str = "", *children: str, **attributes: str | float) -> Markup:
    """An element. Underscores in an attribute's name become hyphens."""
    values = {"class": classes, **attributes} if classes else attributes
    written = "".join(
        f' {key.replace("_", "-")}="{escape(value) if isinstance(value, str) else round(value, 1)}"'
        for key, value in values.items()
    )
    inside = "".join(child if isinstance(child, Markup) else escape(child) for child in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")
