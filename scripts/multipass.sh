#!/usr/bin/env bash
# The most accurate system that the toolkit makes: an MFCC and a PLP model, each decoded with speaker
# adaptation and rescored with a 4-gram mixed with a class model, and then their consensus.
#
#   multipass.sh TRAIN LEXICON FIRST_LM SECOND_LM TEXT INPUT WORK
#
# FIRST_LM is built into the graph. TEXT trains the class model. The result is WORK/combined.txt.
# Models and graphs that WORK already holds are used again.
set -euo pipefail
[ $# = 7 ] || { sed -n '2,8s/^# \?//p' "$0" >&2; exit 2; }
train=$1 lexicon=$2 first_lm=$3 second_lm=$4 text=$5 input=$6 work=$7
mkdir -p "$work"

[ -f "$work/classes.lm" ] ||
    wfst-asr lm train "$text" --classes 200 --order 4 --vocabulary "$lexicon" --out "$work/classes.lm"

for system in mfcc plp; do
    base=$work/$system
    [ -f "$base.model" ] || wfst-asr train "$train" --lexicon "$lexicon" --recipe mmi \
        $([ $system = plp ] && echo --plp) --out "$base.model"
    [ -f "$base.graph" ] || wfst-asr graph --model "$base.model" --lm "$first_lm" --out "$base.graph"
    wfst-asr decode --model "$base.model" --graph "$base.graph" "$input" \
        --beam 13 --max-active 5000 --lattice-beam 6.5 --lattices "$base.first" --out "$base.first.txt"
    wfst-asr rescore "$base.first" --lm "$second_lm" --lm "$work/classes.lm" --weights 0.75 0.25 \
        --lattices "$base.second" --consensus --out "$base.second.txt"
done
wfst-asr combine "$work/mfcc.second" "$work/plp.second" --out "$work/combined.txt"
