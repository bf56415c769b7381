"""Charts of results: the choice of type, the Vega-Lite spec, and its forms as text, image and page."""

META_KEY = "sqlward/chart"  # of an answer's `meta`; static/app.js reads it too
