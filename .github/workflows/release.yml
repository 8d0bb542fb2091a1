name: Release builds

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        system:
          - ubuntu-24.04
          - ubuntu-24.04-arm
          - macos-15-intel
          - macos-15
          - windows-2025
          - windows-11-arm
    runs-on: ${{ matrix.system }}
    timeout-minutes: 90
    env:
      PYTHONUTF8: "1"
    defaults:
      run:
        shell: bash
    steps:
      # The tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/release
        env:
          PYTHON: python
      - name: Run the Python tests on the wheel
        run: |
          python -m pip install dist/*.whl pillow pytest
          # LiteRT has no wheel for some of these systems. The tests that need it then say so.
          python -m pip install --requirement tests/requirements.txt || echo "::warning::No LiteRT here"
          python -m pytest -rs tests/python
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.system }}
          path: dist
          if-no-files-found: error
