# Copy to .github/workflows/. It needs no GPU.
name: index64 pull request

on:
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # In another project, install index64 from its git URL instead.
      - run: pip install .

      # For a kernel of your own: index64 check FILE --call CALL --report index64-report
      - run: index64 run --tier quick --report index64-report
        # Shorter than the job's limit, so that the steps below still run.
        timeout-minutes: 30

      - name: Recover the finished cases of a killed run
        if: always() && hashFiles('index64-report/journal.jsonl') != ''
        run: index64 merge index64-report --report index64-report
      - name: Show the summary
        if: always() && hashFiles('index64-report/summary.md') != ''
        run: cat index64-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: index64-report
          path: index64-report
