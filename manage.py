#!/usr/bin/env python
from serenlab.cli import main

if __name__ == "__main__":
    main()
