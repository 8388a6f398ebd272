#!/usr/bin/env bash
# Regenerates ../tables from llvm-22-dev. With --check, only says whether they are current.
set -euo pipefail

if [[ $# -gt 1 || ${1:---check} != --check ]]; then
    echo "usage: $0 [--check]" >&2
    exit 2
fi

here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

read -ra compile <<<"$(llvm-config-22 --cxxflags)"
read -ra link <<<"$(llvm-config-22 --ldflags --libs | xargs)"
# LLVM's class layouts depend on NDEBUG.
clang++-22 "${compile[@]}" -DNDEBUG -Wall -Werror "$here/tablegen.cpp" "${link[@]}" -o "$scratch/tablegen"

mkdir "$scratch/tables"
for table in opcodes classes subregs; do
    "$scratch/tablegen" "$table" >"$scratch/tables/$table.txt"
done

if [[ $# -eq 1 ]]; then
    diff -ru -x 'other-*' "$here/../tables" "$scratch/tables"
else
    cp "$scratch"/tables/*.txt "$here/../tables"
fi
