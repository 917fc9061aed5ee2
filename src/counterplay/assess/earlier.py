"""The defaults of the first chain model, which stored assessments hold as if a user had chosen them."""

SETTINGS = {"awareness": 0.5, "to": 0.8}
SCALE_FIGURES = {"count": (0.7, 0.65), "presence": (0.3,)}
