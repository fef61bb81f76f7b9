name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo fetch --locked
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: bash .ci/cleared cargo test --locked --offline
  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: cargo fetch --locked
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - name: Run the self-test, which must pass, so that no test below is skipped
        run: bash .ci/cleared cargo test --locked --offline --lib seatbelt
      - name: Test the sandbox, logins, credentials and bash 3.2
        run: bash .ci/cleared cargo test --locked --offline --test e2e -- "sandbox::" "leaks::" "secrets::"
