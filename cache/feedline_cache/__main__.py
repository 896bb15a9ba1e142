"""`python -m feedline_cache` is `feedline-cache`."""

import sys

from feedline_cache.cli import main

sys.exit(main())
