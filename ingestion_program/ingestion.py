"""ingestion.py INPUT OUTPUT INGESTION_PROGRAM SUBMISSION"""

import sys

from pgdl_ingestion.program import main

if __name__ == "__main__":
    main(sys.argv[1:])
