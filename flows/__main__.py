"""`python -m flows` is `recs`."""

import sys

from flows.cli.main import main

sys.exit(main())
