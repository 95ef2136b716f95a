"""What the interpreter works out about loops: when they will end, and whether they ever will."""
