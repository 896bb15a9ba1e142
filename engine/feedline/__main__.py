"""`python -m feedline` runs the `feedline` command."""

from feedline.cli import main

raise SystemExit(main())
