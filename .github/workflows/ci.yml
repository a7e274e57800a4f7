# This workflow passes actionlint, but has never been run on GitHub. Nothing of turnfeed has been run on macOS.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests take the last release out of the history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - name: Keep the pinned hosts
        uses: actions/cache@v4
        with:
          path: .cache/npm
          key: hosts-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('tests/**/*.py') }}
          restore-keys: hosts-${{ runner.os }}-${{ runner.arch }}-

      - name: Lint and test on Linux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq tmux locales
          .ci/run

      - name: Lint and test on macOS
        if: runner.os == 'macOS'
        env:
          # These need glibc's localedef, and /proc.
          ARGS: >-
            --ignore tests/capture/test_locale.py
            --deselect tests/feed/test_followers.py::test_the_store_is_on_the_disk_before_any_cursor_into_it_is
        run: |
          brew install tmux
          # The tests' PATH has /usr/local/bin, but not Homebrew's folder on Apple silicon.
          [ -e /usr/local/bin/tmux ] || sudo ln -s "$(command -v tmux)" /usr/local/bin/tmux
          make lint test
