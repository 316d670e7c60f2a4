"""The `vkcompute` command.

Each subcommand is a module with `add_arguments(parser)` and `run(arguments) -> int`. Only the one
that is asked for is imported, since some need optional packages.
"""

import argparse
import errno
import importlib
import io
import os
import sys
from collections.abc import Sequence

from .._base.errors import DeviceError
from .._base.version import VERSION

COMMANDS = {
    "devices": "list the devices, their limits and tiers, and the runtime that each would get",
    "check": "run a short self-test on this machine's driver",
    "run": "run an ONNX model, and report its latency, dispatches and memory",
    "bench": "check and time a few operators beside PyTorch CUDA, or else NumPy",
}

# What bad input or a missing part raises. Anything else is our fault, and keeps its traceback.
_USER_ERRORS = (
    DeviceError,
    ImportError,
    IndexError,
    MemoryError,
    NotImplementedError,
    OSError,
    TypeError,
    ValueError,
)
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own. Returns the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows a pipe or a file gets a code page, which lacks most names' letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except _USER_ERRORS as error:
        if _is_closed_pipe(error):
            # Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 1
        message = " ".join(str(error).splitlines()) or type(error).__name__
        print(f"vkcompute: error: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def _is_closed_pipe(error: Exception) -> bool:
    """Windows calls it an invalid argument, as it does a bad path, but names no file."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _dispatch(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("vkcompute", description="Tensor operators on any Vulkan GPU.")
    parser.add_argument("--version", action="version", version=f"vkcompute {VERSION}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparsers.add_parser(name, help=summary, description=summary)
    if not argv or argv[0] not in COMMANDS:
        parser.parse_args(argv)
        parser.error("the command must come first")
    subparser = subparsers.choices[argv[0]]
    command = importlib.import_module(f"{__name__}.{argv[0]}")
    command.add_arguments(subparser)
    # The intermixed form lets files follow an option, but it forgets a `--`.
    parse = subparser.parse_args if "--" in argv else subparser.parse_intermixed_args
    status: int = command.run(parse(argv[1:]))
    return status
