if ! command -v skillrun; then
  : "${SKILLRUN_SOURCE:?set it to the URL of the install.sh or archive of a release, or to the git URL of skillrun}"
  : "${SKILLRUN_CHECKSUM:?give the SHA-256 of that file, or the commit of that repository}"
  mkdir -p "${root:?}/bin"
  case "$SKILLRUN_SOURCE" in
    *.sh | *.tar.gz)
      curl -fsSL --retry 3 -o "$root/download" "$SKILLRUN_SOURCE"
      found=$({ sha256sum 2> /dev/null || shasum -a 256; } < "$root/download")
      [ "${found%% *}" = "$SKILLRUN_CHECKSUM" ] || { echo "$SKILLRUN_SOURCE has the checksum ${found%% *}, not $SKILLRUN_CHECKSUM."; exit 1; }
      ;;
  esac
  case "$SKILLRUN_SOURCE" in
    *.sh) SKILLRUN_INSTALL_DIR="$root/bin" SKILLRUN_DOWNLOAD_URL="${SKILLRUN_SOURCE%/*}" sh "$root/download" ;;
    *.tar.gz) tar -xzf "$root/download" -C "$root/bin" skillrun ;;
    *) cargo install --locked --root "$root" --git "$SKILLRUN_SOURCE" --rev "$SKILLRUN_CHECKSUM" skillrun ;;
  esac
fi
