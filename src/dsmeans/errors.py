"""The errors and warnings that users meet."""


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message is one line and names the cause."""


class ClusterCapWarning(UserWarning):
    """The data holds more clusters than `max_clusters` allows."""


class UntimelyRowsWarning(UserWarning):
    """Rows were left out of a stream, as they are older than its window or from the future."""
