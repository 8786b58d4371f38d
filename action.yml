name: prefixguard
description: Fail when a volatile value reaches an LLM agent's cached prompt prefix.
inputs:
  paths:
    description: Files or folders to lint, separated by spaces, or one to a line.
    default: "."
  baseline:
    description: A file made by `prefixguard lint --write-baseline`.
    default: ""
  fail-on:
    description: The least severity that fails, `warning` or `error`.
    default: warning
  confidence:
    description: The least confidence that is shown and fails, `high` or `low`. The default is your setting.
    default: ""
  sarif:
    description: Also write SARIF to this file.
    default: ""
runs:
  using: composite
  steps:
    - name: Install prefixguard
      shell: bash
      run: |
        if [ "$RUNNER_OS" = Windows ]; then python=python bin=Scripts; else python=python3 bin=bin; fi
        "$python" -m venv "$RUNNER_TEMP/prefixguard"
        "$RUNNER_TEMP/prefixguard/$bin/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Lint
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        BASELINE: ${{ inputs.baseline }}
        FAIL_ON: ${{ inputs.fail-on }}
        CONFIDENCE: ${{ inputs.confidence }}
        SARIF: ${{ inputs.sarif }}
      run: |
        set -f
        [[ "$PATHS" == *$'\n'* ]] && IFS=$'\n'
        paths=($PATHS)
        if [ "$RUNNER_OS" = Windows ]; then bin=Scripts; else bin=bin; fi
        lint=("$RUNNER_TEMP/prefixguard/$bin/prefixguard" lint --verbose --fail-on "$FAIL_ON")
        if [ -n "$BASELINE" ]; then lint+=(--baseline "$BASELINE"); fi
        if [ -n "$CONFIDENCE" ]; then lint+=(--confidence "$CONFIDENCE"); fi
        if [ -n "$SARIF" ]; then lint+=(--write-sarif "$SARIF"); fi
        "${lint[@]}" --output-format=github -- "${paths[@]}"
