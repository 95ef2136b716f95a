# make runs each line of a recipe through this, in the Makefile's own shell. The usual places of NVIDIA's toolkit, which
# many Makefiles spell out, become that of gpulab's.
eval "set --; $(printf '%s\n' "$1" | LC_ALL=C sed -E -f "$GPULAB_TOOLKIT/share/places.sed")"
