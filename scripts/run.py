"""Runs `graphmind` from this checkout: python3 scripts/run.py demo"""

import os
import subprocess
import sys

from environment import prepare

command = [str(prepare(".venv", "--editable", ".") / "graphmind"), *sys.argv[1:]]
if os.name == "nt":
    sys.exit(subprocess.call(command))
os.execv(command[0], command)
