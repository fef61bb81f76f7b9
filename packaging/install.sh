#!/bin/sh
# Installs skillrun @VERSION@ into SKILLRUN_INSTALL_DIR, or ~/.local/bin. SKILLRUN_DOWNLOAD_URL names a mirror.
set -eu

checksums='@CHECKSUMS@'

fail() {
  echo "skillrun was not installed: $1" >&2
  exit 1
}

# A function, so that a download of this script which was cut short does nothing.
main() {
  platform=$(uname -s)-$(uname -m)
  archive=skillrun-$platform.tar.gz
  expected=$(echo "$checksums" | awk -v name="$archive" '$2 == name { print $1 }')
  [ -n "$expected" ] || fail "version @VERSION@ has no build for $platform"

  dir=${SKILLRUN_INSTALL_DIR:-$HOME/.local/bin}
  mkdir -p "$dir"
  # Beside the target, so that the last move replaces it at once.
  scratch=$(mktemp -d "$dir/.skillrun.XXXXXX")
  trap 'rm -rf "$scratch"' EXIT
  url=${SKILLRUN_DOWNLOAD_URL:-@URL@}/$archive
  curl -fsSL --retry 3 -o "$scratch/archive" "$url" || fail "$url can't be downloaded"
  found=$({ sha256sum 2> /dev/null || shasum -a 256; } < "$scratch/archive")
  [ "${found%% *}" = "$expected" ] || fail "$url has the checksum ${found%% *}, not $expected"
  tar -xzf "$scratch/archive" -C "$scratch" skillrun
  mv -f "$scratch/skillrun" "$dir/skillrun"

  echo "Installed skillrun @VERSION@ as $dir/skillrun" >&2
  case ":$PATH:" in
    *":$dir:"*) ;;
    *) echo "Add $dir to your PATH." >&2 ;;
  esac
}

main
