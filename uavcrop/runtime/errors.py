"""The errors that uavcrop raises on purpose. Each message gives the cause and the remedy."""


class UavcropError(Exception):
    """Base of every error that a user can put right."""


class InputError(UavcropError):
    """A file or an option cannot be used as it is."""


class LimitError(InputError):
    """The job is larger than a stated limit."""


class OutputError(UavcropError):
    """A result cannot be written. Earlier results are untouched."""


class SetupError(UavcropError):
    """Model weights, a program or a device are missing on this computer."""


def require(condition: object, message: str) -> None:
    """Raise InputError unless the condition holds."""
    if not condition:
        raise InputError(message)


NO_MEMORY = "The computer ran out of memory. Close other programs, or use fewer --workers."
OUT_OF_MEMORY_TEXTS = (
    *("out of memory", "_ALLOC_FAILED", "_ALLOCATION_FAILED"),  # on a GPU
    *("can't allocate memory", "not enough memory"),  # on the processor, in Unix and in Windows
)
"""torch raises a RuntimeError that holds one of these."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an `error` says that the computer's or a GPU's memory ran out."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    is_from_torch = isinstance(error, RuntimeError)
    return is_from_torch and any(text in str(error) for text in OUT_OF_MEMORY_TEXTS)
