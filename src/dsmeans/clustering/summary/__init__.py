"""Any number of rows to a bounded number of cells."""
