set -eu
. src/greet.sh

mkdir -p dist
echo "<h1>$(greet)</h1>" > dist/index.html
git describe --always --tags > dist/VERSION
