set -eu

mkdir -p staging
release=$(mktemp -d staging/release.XXXXXX)
cp dist/* "$release"
rm -f staging/previous
if [ -L staging/current ]; then mv staging/current staging/previous; fi
ln -s "$(basename "$release")" staging/current
