"""`python -m graphfill` is the `graphfill` command."""

from graphfill.cli import main

if __name__ == "__main__":
    main()
