"""How large an input may be. Each limit lies well above real tables; docs/tables.md lists them."""

from dsmeans.errors import InputError

# The widest embeddings in use have 4,096 columns.
MAX_COLUMNS = 10_000
# Room for MAX_COLUMNS numbers at full precision, or a long document in one cell.
MAX_LINE_BYTES = 4 << 20
# Levels of objects and lists within a JSON record or a Parquet column.
MAX_NESTING = 32
# Workbooks, JSON arrays and Arrow streams are read whole. This is their size once unpacked.
MAX_UNSTREAMED_BYTES = 1 << 30
# From A1 to the furthest filled cell: a sheet's million rows, fifty columns wide.
MAX_SHEET_CELLS = 60_000_000
# Within one block of text. Each change costs as much as a few thousand rows.
MAX_HEADER_CHANGES = 500


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(f"the table has {n_columns:,} columns; the limit is {MAX_COLUMNS:,}")


def check_unstreamed(n_bytes: int) -> None:
    if n_bytes > MAX_UNSTREAMED_BYTES:
        raise InputError(
            f"this format is read whole, and the limit for that is {MAX_UNSTREAMED_BYTES >> 20:,}"
            " MB unpacked; save the table as CSV, JSON Lines or Parquet"
        )
