"""What draws on several stages: the season file, the run, comparisons, assessment and the
report."""
