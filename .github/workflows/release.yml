name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # The old glibc that the packages are linked against, and Helm, come from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the cross compiler and buildah
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross buildah
      - name: Test
        run: make test-unit
      - name: Build
        run: sudo env "PATH=$PATH" make release VERSION="$GITHUB_REF_NAME" REVISION="$GITHUB_SHA" MAINTAINER="$GITHUB_REPOSITORY"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md dist/*
