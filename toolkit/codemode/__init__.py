"""Sessions and their Cells."""
