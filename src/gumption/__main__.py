"""`python -m gumption`."""

from gumption.cli.app import main

main()
