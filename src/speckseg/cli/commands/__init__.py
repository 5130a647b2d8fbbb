"""One module for each command. Each parameter is passed on by name, and heavy imports wait until a command runs."""
