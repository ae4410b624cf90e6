import sys

from wfst_asr.cli import main

sys.exit(main())
