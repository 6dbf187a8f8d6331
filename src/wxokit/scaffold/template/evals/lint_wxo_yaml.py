#!/usr/bin/env python3
"""Lints this project, from any folder. It takes the options of `wxokit lint`."""

import sys
from pathlib import Path

from wxokit.cli import main

if __name__ == "__main__":
    main(["lint", str(Path(__file__).resolve().parents[1]), *sys.argv[1:]], prog_name="wxokit")
