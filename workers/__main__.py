"""Starts an evaluating process. A script's own functions take this module's place."""

import sys

from cladon.workers.process import main

main(list(map(int, sys.argv[1:5])), sys.argv[5], sys.argv[6:])
