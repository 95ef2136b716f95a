"""Running the bundled clang, and the cache of what it has built."""
