import gc

from kickoff import cli


def main() -> None:
    # Importing makes many objects and no garbage. Looking through them, and again at the exit, is a fifth of a
    # short command's time.
    gc.set_threshold(500_000)
    try:
        cli.main(prog_name="kickoff")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
