name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own kind of machine, so that it can be run. An old Ubuntu asks for an old glibc.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-22.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 120
    env:
      TARGET: ${{ matrix.target }}
      NAME: ganger-${{ github.ref_name }}-${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Check that the tag is the crate's version
        run: test "v$(cargo pkgid | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - name: Build
        run: cargo build --locked --release --all-features --target "$TARGET"
      - name: Make the archive
        run: |
          mkdir -p "$NAME/completions"
          cp "target/$TARGET/release/ganger" README.md CONTRIBUTING.md LICENSE-APACHE LICENSE-MIT "$NAME"
          cp -R docs examples "$NAME"
          .ci/notices --all-features --target "$TARGET" >"$NAME/THIRD-PARTY-NOTICES.txt"
          "$NAME/ganger" completions bash >"$NAME/completions/ganger.bash"
          "$NAME/ganger" completions fish >"$NAME/completions/ganger.fish"
          "$NAME/ganger" completions zsh >"$NAME/completions/_ganger"
          tar -czf "$NAME.tar.gz" "$NAME"
      - name: Run the archive's binary
        run: |
          tar -xzf "$NAME.tar.gz" -C "$RUNNER_TEMP"
          .ci/smoke "$RUNNER_TEMP/$NAME/ganger"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Make the wheel
        run: |
          cp "$NAME/THIRD-PARTY-NOTICES.txt" LICENSE-THIRD-PARTY.txt
          pip install 'maturin>=1.9,<2'
          maturin build --release --all-features --target "$TARGET" --out .
      - name: Run the wheel's command and its package
        run: |
          python -m venv "$RUNNER_TEMP/wheel"
          "$RUNNER_TEMP/wheel/bin/pip" install ganger-*.whl pandas
          .ci/smoke --python "$RUNNER_TEMP/wheel/bin/python" "$RUNNER_TEMP/wheel/bin/ganger"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            ${{ env.NAME }}.tar.gz
            ganger-*.whl
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Attach the archives, the wheels and their checksums to a release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum ganger-*.tar.gz ganger-*.whl >SHA256SUMS
          options=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then options+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${options[@]}" ganger-*.tar.gz ganger-*.whl SHA256SUMS
