"""New items derived from audited ones. Rules compute every gold; a model supplies only words."""


class LeftOut(Exception):
    """Raised when an item gets no variation. The reason follows "12 items left out:", so it names no item."""
