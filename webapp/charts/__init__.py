"""Plain data to Plotly figures, as JSON-ready dictionaries."""
