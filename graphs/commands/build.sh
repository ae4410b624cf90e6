#!/bin/sh
# Usage: build.sh [GRAPH]. Builds the example's graph for the bundled English model.
here=$(dirname "$0")
wfst-asr graph --lexicon "$here/lexicon.txt" --lm "$here/grammar.txt" --out "${1:-commands.graph}"
