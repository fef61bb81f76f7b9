set -eu

grep Hello staging/current/index.html
cmp dist/VERSION staging/current/VERSION
