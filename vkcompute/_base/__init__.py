"""What every layer uses: errors, dtypes, layouts and the bounded cache."""
