"""New items derived from audited ones. Rules compute every gold; a model supplies only words."""


class LeftOut(Exception):
    """The item gets no variation. The reason reads on from "12 items left out:", so it names no item."""
