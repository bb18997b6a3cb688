"""Reports: each is one HTML file, which loads nothing from anywhere."""
