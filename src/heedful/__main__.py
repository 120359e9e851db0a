def main() -> None:
    # Not at the top: each worker process imports this module again, and has no use for the commands.
    from heedful import cli

    cli.main()


if __name__ == "__main__":
    main()
