"""The plots of a field trial, laid out from its corners and named from its field book."""
