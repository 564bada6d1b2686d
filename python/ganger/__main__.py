"""`python -m ganger`, for where the command is not on `PATH`."""

import os
import sys

from ._command import binary

os.execv(binary(), ["ganger", *sys.argv[1:]])
