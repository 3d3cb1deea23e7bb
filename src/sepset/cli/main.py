"""The entry point: whatever goes wrong for a user ends as one line and a status."""

import gc
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import CycloptsError

from sepset.cli.commands import app
from sepset.cli.option_names import as_options
from sepset.cli.terminal import reporting, say
from sepset.errors import InputError

MISTAKE = 2
FAULT = 70  # in sepset itself; Python's own 1 would read as an alarm


def run() -> NoReturn:
    """The whole process. Searching the libraries' objects for garbage would add a fifth to a short run."""
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack a label's letters
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that drafts are cleared away
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        with reporting():
            status = command(*given.args, **given.kwargs)
            sys.stdout.flush()
    except CycloptsError as error:
        if isinstance(error.__cause__, InputError):  # raised while the options were being gathered
            say("error", as_options(str(error.__cause__)))
        else:
            say("error", f"{' '.join(str(error).split())} See `sepset --help`.")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again on its way out
        return 141
    except InputError as error:
        say("error", as_options(str(error)))
    except OSError as error:
        say("error", f"{error.filename or 'Writing failed'}: {error.strerror or error}.")
    except MemoryError:
        say("error", "There is not enough memory. Leave out columns whose values seldom repeat.")
    except KeyboardInterrupt:
        say("error", "Interrupted. No file was left half written.")
        return 130
    except Exception:
        traceback.print_exc()
        return FAULT
    else:
        return status or 0
    return MISTAKE
