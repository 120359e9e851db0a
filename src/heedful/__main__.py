import signal
import sys

_INTERRUPTED = 128 + signal.SIGINT  # the status that shells expect


def main() -> None:
    # An import may swallow a KeyboardInterrupt, or print it. There is nothing to tidy yet, so just end.
    if (usual := signal.getsignal(signal.SIGINT)) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Not at the top: each worker process imports this module again, and has no use for the commands.
    from heedful import cli

    try:
        signal.signal(signal.SIGINT, usual)
        cli.main()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except (ImportError, RuntimeError) as error:  # as a command's own imports may wrap it
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt):
            sys.exit(_INTERRUPTED)
        raise


if __name__ == "__main__":
    main()
