"""How columns are measured."""
