"""score.py REFERENCE PREDICTIONS OUTPUT, or score.py INPUT OUTPUT with INPUT/ref and INPUT/res."""

import sys

from pgdl_scoring.program import main

if __name__ == "__main__":
    main(sys.argv[1:])
