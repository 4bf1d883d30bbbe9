"""The HTML report. Python decides what is shown; assets/ lays it out and draws it."""
