"""Runs the SQL of queries/summary, to which the folder `sql` links, so that a zip of this package holds it too."""
