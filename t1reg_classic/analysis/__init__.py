"""What follows from maps and motion: quality, segments, ECV and the measures of a correction."""
