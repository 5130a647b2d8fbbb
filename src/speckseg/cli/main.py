"""The entry point: logging and exit statuses."""

import io
import logging
import sys

from speckseg.cli.root import app
from speckseg.core import distributed
from speckseg.core.errors import InputError


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the terminal cannot show must not end the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("speckseg")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO if distributed.is_leader() else logging.ERROR)
    try:
        app(prog_name="speckseg")
    except (InputError, OSError) as error:
        log.error("%s", error)
        sys.exit(2)
    except MemoryError:
        log.error("The memory ran out. Crop the images, or use a larger machine.")
        sys.exit(2)
    finally:
        log.removeHandler(handler)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        if record.levelno > logging.INFO:
            return f"{record.levelname.title()}: {record.getMessage()}"
        return record.getMessage()
