"""A `Task` for each kind of answer: how it is read, fitted, decided, scored and written."""
