# Copy to .github/workflows/, and commit index64.toml and index64-known.toml. It needs no GPU.
name: index64

on:
  pull_request:
  # Code scanning tells a pull request's new findings from those of its base.
  push:
    branches: [main]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Set the repository variable INDEX64_URL to index64's git URL, as git+https://….
      # Add what your tests and your Python modules import.
      - run: pip install "index64[triton] @ $INDEX64_URL"
        env:
          INDEX64_URL: ${{ vars.INDEX64_URL }}

      # A scan, and not a check, so that a kernel which the pull request adds is checked too.
      - run: index64 scan -n 2 --budget 2700 -- pytest
        # Shorter than the job's limit, so that the steps below still run.
        timeout-minutes: 50

      - name: Recover the finished cases of a killed run
        if: always() && hashFiles('index64-report/journal.jsonl') != ''
        run: index64 merge index64-report
      - name: Show the summary
        if: always() && hashFiles('index64-report/summary.md') != ''
        run: cat index64-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - name: Mark the faulty lines
        if: always() && hashFiles('index64-report/findings.sarif') != ''
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: index64-report/findings.sarif
          category: index64
