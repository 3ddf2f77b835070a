"""Sphinx's settings. `make docs` builds the site."""

import bitkin

project = "bitkin"
version = release = bitkin.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary"]
myst_heading_anchors = 3
default_role = "code"  # docstrings put code in single backticks, as the pages do
templates_path = ["templates"]
exclude_patterns = ["templates"]

autodoc_typehints = "none"  # the docstrings give types, with shapes
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"bitkin {version}"
html_show_copyright = False


def hide_borrowed(app, what, name, member, skip, options):
    """Methods that come from scikit-learn or Python are in their manuals."""
    return skip or not str(getattr(member, "__module__", None) or "bitkin").startswith("bitkin")


def setup(app):
    app.connect("autodoc-skip-member", hide_borrowed)
