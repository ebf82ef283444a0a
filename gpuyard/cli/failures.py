"""What ends a command with one line, and not with a traceback: bad input, or the machine."""

import errno

from gpuyard.errors import InputError

# PyTorch, ONNX Runtime and the loader raise no MemoryError, and threads need room for their stacks.
NO_MEMORY = (
    "can't allocate memory",
    "cannot allocate memory",
    "out of memory",
    "bad_alloc",
    "failed to allocate memory",
    "failed to map segment",
    "can't start new thread",
)
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
LESS = "Use a shorter or smaller scenario, or fewer --threads"
ADVICE = {
    "simulate": "Use a shorter scenario, or one with fewer evictions: every move is recorded",
    "train": f"{LESS}, or lower `envs` or `rollout` with --option",
} | dict.fromkeys(("eval", "compare", "sweep", "calibrate"), LESS)


def message_for(error: BaseException, command: str) -> str | None:
    """None for a fault in the code, gpuyard's or a user's, whose traceback is worth seeing."""
    if isinstance(error, InputError):
        return str(error)
    if _is_out_of_memory(error):
        return f"out of memory. {ADVICE.get(command, 'Give it more, or give it less to do')}."
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return f"cannot write {error.filename or 'the output'}: {error.strerror}"
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        near = error.object[max(0, error.start - 20) : error.end + 20]
        return f"a file's name, or another name, is not UTF-8 text; rename it (found {near!a})"
    return None


def _is_out_of_memory(error: BaseException) -> bool:
    said = isinstance(error, RuntimeError | OSError | ImportError) and str(error).lower()
    if isinstance(error, MemoryError) or (said and any(words in said for words in NO_MEMORY)):
        return True
    return error.__cause__ is not None and _is_out_of_memory(error.__cause__)
