"""How much input is too much. Each limit is well above what real tables hold."""

MAX_CLASSES = 25_000
MAX_SOURCES = 1_000_000
MAX_COLUMNS = 50_000
MAX_LABEL_LENGTH = 300
MAX_CELL_LENGTH = 10_000_000
MAX_NESTING = 64
MAX_MISSING_KEYS = 100_000_000  # in records, where each becomes a blank cell
MAX_WORKSHEET_CELLS = 100_000_000
MAX_FOLDER_CELLS = 200_000_000  # for the jobs that read a folder whole
MAX_GOLD_VOTES = 20_000_000  # on the gold items of a table in parts, which all go into memory
MAX_UNPACKED_BYTES = 2_000_000_000
