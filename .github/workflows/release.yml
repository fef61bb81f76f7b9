name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
env:
  # Compiled in, so that `skillrun ci init` can pin the release that it came from.
  SKILLRUN_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}
jobs:
  build:
    strategy:
      matrix:
        include:
          - { os: ubuntu-24.04, target: x86_64-unknown-linux-musl, platform: Linux-x86_64 }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, platform: Linux-aarch64 }
          - { os: macos-latest, target: aarch64-apple-darwin, platform: Darwin-arm64 }
          - { os: macos-latest, target: x86_64-apple-darwin, platform: Darwin-x86_64 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        run: |
          version=$(cargo metadata --no-deps --format-version 1 | jq -r '.packages[] | select(.name == "skillrun").version')
          test "$GITHUB_REF_NAME" = "v$version"
      - name: Install the C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - name: Build the wheel and the archive
        run: |
          pipx install maturin==1.16.0
          rustup target add "$TARGET"
          options=(--release --target "$TARGET")
          # A static binary runs beside either C library.
          [ "$RUNNER_OS" != Linux ] || options+=(--compatibility manylinux2014 musllinux_1_1)
          packaging/build dist "$PLATFORM" "${options[@]}"
      - uses: actions/upload-artifact@v6
        with:
          name: build-${{ matrix.platform }}
          path: dist
  release:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          path: dist
          pattern: build-*
          merge-multiple: true
      - name: Add the installer, the npm package and the checksums
        run: packaging/assemble dist "${GITHUB_REF_NAME#v}" "$SKILLRUN_RELEASE_URL"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          checksum=$(sha256sum < dist/install.sh | cut -c1-64)
          notes="To pin this release in the action, give it \`version: ${GITHUB_REF_NAME#v}\` and \`checksum: $checksum\`."
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "$notes" --generate-notes dist/*
  registries:
    # Set the variable once PyPI and npm trust this workflow as a publisher.
    if: vars.PUBLISH_TO_REGISTRIES == 'true'
    needs: release
    runs-on: ubuntu-latest
    timeout-minutes: 10
    environment: registries
    permissions:
      contents: read
      id-token: write
    steps:
      - name: Download the packages
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release download "$GITHUB_REF_NAME" --pattern '*.whl' --dir wheels
          gh release download "$GITHUB_REF_NAME" --pattern '*.tgz' --dir npm
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: npm publish ./npm/*.tgz
