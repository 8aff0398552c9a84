"""What a job runs for one call: `python _worker.py DIRECTORY [INDEX]`.

_batch.py describes the files. Every call pays for what this file imports, so it imports nothing
of the package, and the rest only when it is needed.
"""

import marshal
import os
import sys
import types
from _pickle import PicklingError, Unpickler, load  # type: ignore[import]
from _pickle import dump as dump_plainly

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO


class FunctionUnpickler(Unpickler):  # type: ignore[misc]
    """Reads what _function_pickler.py writes."""

    def persistent_load(self, code: bytes) -> types.FunctionType:
        scope = {
            "__builtins__": vars(sys.modules["builtins"]),
            "sys": sys,
            "types": types,
        }
        return types.FunctionType(marshal.loads(code), scope)


def dump(value: object, file: "BinaryIO") -> None:
    """Uses the C pickler for the values that need no more, if cloudpickle is not yet loaded."""
    start = file.tell()
    if "cloudpickle" not in sys.modules:
        try:
            dump_plainly(value, file, -1)
            return
        except (PicklingError, AttributeError, TypeError):
            file.truncate(file.seek(start))
    import cloudpickle

    cloudpickle.dump(value, file)


def call(directory: str, index: str) -> object:
    with open(f"{directory}/function", "rb") as file:
        sys.path[:], sys.argv[:] = marshal.load(file)
        function = FunctionUnpickler(file).load()
    with open(f"{directory}/{index}.arguments", "rb") as file:
        arguments, keywords = load(file)
    return function(*arguments, **keywords)


def save_result(path: str, result: object) -> None:
    with open(path, "wb") as file:
        marshal.dump(None, file)
        try:
            dump(result, file)
        except OSError:
            raise
        except Exception as error:
            message = f"the function's result cannot be pickled: {error}"
            raise PicklingError(message) from error


def save_exception(path: str, error: BaseException) -> None:
    from contextlib import suppress
    from traceback import format_exc, format_exception_only

    traceback = format_exc()
    summary = "".join(format_exception_only(type(error), error)).strip()
    print(traceback, end="", file=sys.stderr)
    with open(path, "wb") as file:
        marshal.dump((summary, traceback), file)
        with suppress(Exception):  # the reader then makes do with the text
            dump(error, file)


def main() -> int:
    directory = sys.argv[1]
    index = sys.argv[2] if sys.argv[2:] else os.environ["GPULOT_ARRAY_INDEX"]
    if not os.path.exists(f"{directory}/{index}.arguments"):
        sys.exit(
            "gpulot: the Python program that made this call no longer waits for it; "
            "make the call again from Python"
        )
    outcome = f"{directory}/{index}.outcome"
    if os.path.exists(outcome):  # from an earlier attempt
        os.unlink(outcome)
    pid, status = os.getpid(), 0
    try:
        result = call(directory, index)
        if os.getpid() != pid:  # a child that the function forked
            return 0
        save_result(f"{outcome}.new", result)
    except BaseException as error:
        if os.getpid() != pid:
            raise
        save_exception(f"{outcome}.new", error)
        status = 1
    os.rename(f"{outcome}.new", outcome)
    return status


if __name__ == "__main__":
    sys.exit(main())
