# Copy to .github/workflows/.
name: index64 nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  part:
    # On a runner with a GPU and nvcc, add --device cuda to the run.
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        part: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # In another project, install index64 from its git URL instead.
      - run: pip install .

      - run: index64 run --tier nightly --split ${{ matrix.part }}/${{ strategy.job-total }} --report parts/${{ matrix.part }}
        # Shorter than the job's limit, so that what was finished is still uploaded.
        timeout-minutes: 165

      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: part-${{ matrix.part }}
          path: parts
          overwrite: true

  # Fails if a narrowed integer survives with no recorded reason.
  mutants:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        part: [1, 2]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - run: index64 mutate -n 2 --split ${{ matrix.part }}/${{ strategy.job-total }}
      - name: Show the summary
        if: always() && hashFiles('index64-report/summary.md') != ''
        run: cat index64-report/summary.md >> "$GITHUB_STEP_SUMMARY"

  merge:
    needs: part
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install .
      - uses: actions/download-artifact@v8
        with:
          pattern: part-*
          path: parts
          merge-multiple: true

      # Fails if a case failed, or if a part or a planned case is missing.
      - id: merge
        run: index64 merge parts/* --report index64-report

      - name: Show the summary
        if: always() && hashFiles('index64-report/summary.md') != ''
        run: cat index64-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: index64-report
          path: index64-report
          overwrite: true

      - name: Fetch the last night in which nothing failed
        if: always()
        uses: actions/cache/restore@v5
        with:
          path: baseline
          key: index64-nightly-${{ github.run_id }}
          restore-keys: index64-nightly-
      - if: always() && hashFiles('baseline/report.json') != ''
        run: index64 compare baseline index64-report

      - name: Make this night the baseline
        if: always() && steps.merge.outcome == 'success'
        run: mkdir -p baseline && cp index64-report/report.json baseline/
      - if: always() && steps.merge.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: baseline
          key: index64-nightly-${{ github.run_id }}
