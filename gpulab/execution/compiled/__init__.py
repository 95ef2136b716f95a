"""The compiling back end: a kernel's PTX becomes C, which the bundled clang builds, and blocks run on all cores.

The interpreter is the specification. Native code only does what goes well: at a fault, a deadlock or a loop without
end it gives up, and the interpreter takes over from just before that block and finds the words. The stages:

origins.py      which array each pointer comes from
regions.py      cuts a kernel into regions, each of which becomes a loop over the threads of a block
instructions/   the C for each instruction
statements.py   the C for one thread
vectors.py      the C for many neighbouring threads at once, which strides.py makes possible
stops.py        the C for each region
source.py       all of that, around what runtime/ has ready
arrays.py       memory as native code sees it: undoing writes, and noticing that two cores touched the same bytes
native.py       builds a kernel, and runs blocks on worker threads
counting.py     runs only what steers the branches, to count each warp's work for the timing model
"""
