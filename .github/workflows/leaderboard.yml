name: leaderboard
on:
  pull_request:
    paths: ["leaderboard/results/**"]
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: scripts/setup onnx
      - run: scripts/check-leaderboard "origin/$GITHUB_BASE_REF"
