"""Python runs this at its start, since the proxy puts this folder on PYTHONPATH."""

import os
import sys
from contextlib import suppress

if os.environ.get("GRAPHMIND_PROXY") and sys.hexversion >= 0x03080000 and "graphmind_preload" not in sys.modules:
    __import__("graphmind_preload.program").program.start()

# The program's own `sitecustomize`, which this one has hidden, runs next.
_folder = os.path.normcase(os.path.dirname(__file__))  # noqa: PTH120 - pathlib is slow to import
sys.path[:] = [each for each in sys.path if os.path.normcase(each) != _folder]
_this = sys.modules.pop(__name__)
try:
    with suppress(ModuleNotFoundError):
        __import__(__name__)
finally:
    sys.modules.setdefault(__name__, _this)
