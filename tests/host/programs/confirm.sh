#!/bin/sh
# Writes each program's .out file anew, on a machine with nvcc and an H100.
cd "$(dirname "$0")" || exit
built=$(mktemp -d)
nvcc="nvcc -arch=native -w --extended-lambda"
for source in *.cu; do $nvcc "$source" -o "$built/${source%.cu}" & done
$nvcc -rdc=true -Iseveral/include -DHEIGHT=3 several/*.c* -o "$built/several"
wait
for program in "$built"/*; do
    name=$(basename "$program")
    [ "$name" = mistakes ] || "$program" > "$name.out"
done
for mistake in $(sed -n 's/^ *WHEN("\([a-z_]*\)").*/\1/p' mistakes.cu); do
    printed=$("$built/mistakes" "$mistake" 2> /dev/null)
    echo "$mistake $? $printed"
done > mistakes.out
