"""Everything that only Linux has. The rest of mcphub needs POSIX alone.

`MCPHUB_PORTABLE=1` switches this package off, so that the hub runs as it would elsewhere.
"""

import os
import sys

ENABLED = sys.platform == "linux" and os.environ.get("MCPHUB_PORTABLE") != "1"
