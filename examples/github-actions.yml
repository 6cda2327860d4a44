# Copy this to .github/workflows/memory.yml, and put your own training command in the step "Trial run".
name: Memory
on: pull_request
permissions:
  contents: read
jobs:
  trial:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: pip install -r requirements.txt  # It lists fitguard too.
      - name: Trial run
        run: fitguard exec --trial 5m --require-verdict --output trial -- python train.py
      - name: Summary
        if: ${{ !cancelled() && hashFiles('trial/report.md') != '' }}
        run: cat trial/report.md >> "$GITHUB_STEP_SUMMARY"
