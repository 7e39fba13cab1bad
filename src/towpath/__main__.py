import gc
import os
import sys

from towpath.executors import zygote


def main() -> None:
    # Imports make many objects and no garbage.
    gc.disable()
    if (
        sys.argv[1:2] in (["run"], ["retry"], ["preview"], ["serve"])
        and "--help" not in sys.argv
        and "TOWPATH_URL" not in os.environ
        # What it prints must pass through the log, which is not set up yet.
        and "TOWPATH_LOG_FORMAT" not in os.environ
        and not any(word.startswith("--log-format") for word in sys.argv)
    ):
        zygote.start_early()
    os.environ.update(zygote.NO_PLUGINS)
    from towpath.cli.app import run

    run()


if __name__ == "__main__":
    main()
