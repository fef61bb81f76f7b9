description: Stands in for actions/checkout. It clones the repository at ORIGIN.
inputs:
  ref: { default: "" }
  persist-credentials: { default: "true" }
  fetch-depth: { default: "1" }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REF: ${{ inputs.ref }}
      run: |
        git clone --quiet "$ORIGIN" .
        [ -z "$REF" ] || git checkout --quiet --detach "$REF"
