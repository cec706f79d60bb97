"""The charts of the HTML report, as inline SVG. Importing these modules imports matplotlib."""
