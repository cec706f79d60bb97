"""Results and diagnostics to text, with one module per format."""
