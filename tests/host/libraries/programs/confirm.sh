#!/bin/sh
# Writes each program's .out file anew, on a machine with nvcc, cuBLAS, cuRAND and an H200. Arguments go to nvcc.
cd "$(dirname "$0")" || exit
built=$(mktemp -d)
for source in *.cu; do nvcc -arch=native -w --extended-lambda "$source" -o "$built/${source%.cu}" -lcublas -lcurand "$@" & done
wait
for program in "$built"/*; do "$program" > "$(basename "$program").out"; done
