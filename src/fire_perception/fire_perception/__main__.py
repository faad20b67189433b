"""`python -m fire_perception` is `fire`."""

from fire_perception.cli.main import main

main()
