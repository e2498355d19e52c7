"""Members that answer from stored training rows: by likeness, by shared levels, or by equality."""
