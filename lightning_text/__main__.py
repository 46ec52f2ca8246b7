import sys

from lightning_text.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
