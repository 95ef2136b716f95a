"""`python -m gpulab` is the `gpulab` command."""

import sys

from gpulab.cli import main

if __name__ == "__main__":
    sys.exit(main())
