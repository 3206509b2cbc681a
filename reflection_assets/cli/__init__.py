"""The reflection-assets command."""
