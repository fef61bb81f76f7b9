set -eu
. src/greet.sh

expect() {
  [ "$1" = "$2" ] || { echo "FAIL: expected '$2', got '$1'"; exit 1; }
}

expect "$(greet)" "Hello, world!"
expect "$(greet Ada)" "Hello, Ada!"
echo "All tests pass."
