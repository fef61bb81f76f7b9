description: Stands in for actions/download-artifact. It copies from ARTIFACTS/RUN/NAME.
inputs:
  name: { default: "" }
  pattern: { default: "" }
  merge-multiple: { default: "false" }
  path: { required: true }
  run-id: { default: "" }
  github-token: { default: "" }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        RUN: ${{ inputs.run-id || github.run_id }}
        NAME: ${{ inputs.name || inputs.pattern }}
        TO: ${{ inputs.path }}
      run: |
        mkdir -p "$TO"
        for artifact in "$ARTIFACTS/$RUN"/$NAME; do cp -R "$artifact/." "$TO"; done
