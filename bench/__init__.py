"""Times Rushlight beside other runtimes: `python -m bench --help`."""
