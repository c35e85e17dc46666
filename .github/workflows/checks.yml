name: Checks

on:
  push:
    branches: [main]
  pull_request:
  # A new advisory can concern code that has not changed.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --component clippy,rustfmt
      - run: rustup default stable
      # These are the only tests of the program on macOS and Windows. They come first, so that a
      # failing lint cannot hide their result.
      - run: cargo test --locked --test portable
      - run: .ci/quick

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: cargo install --locked cargo-deny
      - run: cargo deny --locked check advisories
