"""What ksweep has the user's interpreter run. Any Python must be able to parse this file.

start.py describe FILE.py
start.py serve PARENT_PID [RANK_NAME]
"""

import os
import sys

CHANNEL_FD = 3
OLDEST = (3, 10)

if sys.version_info < OLDEST:
    sys.exit(os.EX_UNAVAILABLE)

# These are the rank's. Later on, some would be Python's own.
os.closerange(CHANNEL_FD + 1, 1 + max(map(int, os.listdir("/proc/self/fd"))))

folder = os.path.dirname(sys.argv[0])
sys.path.insert(0, folder)
try:
    from ksweep import describing, serving
except ImportError as error:  # some builds lack ctypes
    sys.stderr.write(str(error) + "\n")
    sys.exit(os.EX_UNAVAILABLE)

status = 0
if sys.argv[1] == "describe":
    describing.describe(sys.argv[2])
else:
    status = serving.serve(os.path.dirname(folder), *sys.argv[2:])
sys.stdout.flush()
sys.stderr.flush()
os._exit(status)  # PyTorch takes half a second to take itself apart
