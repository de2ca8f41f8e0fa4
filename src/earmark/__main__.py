"""`python -m earmark`, which is also how `torchrun -m earmark` starts each process."""

from earmark.cli import main

if __name__ == "__main__":
    main()
