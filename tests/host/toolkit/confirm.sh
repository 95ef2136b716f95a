#!/bin/sh
# Writes confirmed.out anew, on a machine with nvcc and an H100 or H200. Each line has nvcc's words, and what the program printed.
cd "$(dirname "$0")" || exit
built=$(mktemp -d)
cut -d '|' -f 1 confirmed.out > "$built/commands"
number=0
while read -r words; do
    number=$((number + 1))
    nvcc -w $words -o "$built/$number" &
done < "$built/commands"
cp -r lab "$built" && CUDA_PATH=/usr/local/cuda make -s -C "$built/lab"
wait
export LD_LIBRARY_PATH="/usr/local/cuda/lib64:$LD_LIBRARY_PATH"
"$built/lab/lab" > lab.out
number=0
while read -r words; do
    number=$((number + 1))
    echo "$words |" $("$built/$number")
done < "$built/commands" > confirmed.out
