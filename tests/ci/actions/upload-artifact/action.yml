description: Stands in for actions/upload-artifact. It copies into ARTIFACTS/RUN/NAME.
inputs:
  name: { required: true }
  path: { required: true }
  if-no-files-found: { default: warn }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        TO: ${{ env.ARTIFACTS }}/${{ github.run_id }}/${{ inputs.name }}
        FROM: ${{ inputs.path }}
      run: |
        mkdir -p "$TO"
        if [ -d "$FROM" ]; then cp -R "$FROM/." "$TO"; elif [ -f "$FROM" ]; then cp "$FROM" "$TO"; fi
