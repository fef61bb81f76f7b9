set -eu

rm -f staging/current
if [ -L staging/previous ]; then mv staging/previous staging/current; fi
