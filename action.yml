name: skillrun
description: Run a written procedure with a language model, and check every step
inputs:
  skill:
    description: The skill's name or path. Leave it out to only install skillrun.
    default: ""
  arguments:
    description: Free text for the skill. It is passed as one argument, and never read by a shell.
    default: ""
  inputs:
    description: 'Typed inputs as a JSON object. Put text from an event through toJSON().'
    default: "{}"
  model:
    description: The model, such as sonnet or openai/ID
    default: ""
  max-budget-usd:
    description: Stop when the run has cost this much
    default: ""
  working-directory:
    description: The workspace
    default: "."
  version:
    description: The release to install, such as 1.2.3. Without it or `archive`, skillrun is built from this action's own source.
    default: ""
  archive:
    description: The URL of a release's archive or install.sh, in place of `version`
    default: ""
  checksum:
    description: The SHA-256 of that release's install.sh, or of the file that `archive` names
    default: ""
outputs:
  status:
    description: passed, failed, paused or interrupted
    value: ${{ steps.run.outputs.status }}
  run:
    description: The run's id
    value: ${{ steps.run.outputs.run }}
  outputs:
    description: The skill's outputs, as a JSON object
    value: ${{ steps.run.outputs.outputs }}
  pending:
    description: What a paused run waits for, as a JSON list
    value: ${{ steps.run.outputs.pending }}
  handoff:
    description: The path of HANDOFF.md, if the run did not pass
    value: ${{ steps.run.outputs.handoff }}
  bundle:
    description: The path of the run's bundle, for `skillrun publish` or `skillrun resume` in another job
    value: ${{ steps.keep.outputs.bundle }}
runs:
  using: composite
  steps:
    - name: Install skillrun
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        VERSION: ${{ inputs.version }}
        SKILLRUN_CHECKSUM: ${{ inputs.checksum }}
        RELEASES: https://github.com/${{ github.action_repository }}/releases/download
      run: |
        export root="$RUNNER_TEMP/skillrun"
        export SKILLRUN_SOURCE=${ARCHIVE:-${VERSION:+$RELEASES/v${VERSION#v}/install.sh}}
        if [ -n "$SKILLRUN_SOURCE" ]; then
          bash -eo pipefail "$GITHUB_ACTION_PATH/cli/ci/install.sh"
        elif ! command -v skillrun; then
          cargo install --locked --root "$root" --path "$GITHUB_ACTION_PATH"
        fi
        echo "$root/bin" >> "$GITHUB_PATH"
    - name: Run the skill
      id: run
      if: inputs.skill != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SKILL: ${{ inputs.skill }}
        ARGUMENTS: ${{ inputs.arguments }}
        INPUTS: ${{ inputs.inputs }}
        MODEL: ${{ inputs.model }}
        BUDGET: ${{ inputs.max-budget-usd }}
      run: |
        pairs=$(jq -r 'to_entries | map("--input", "\(.key)=\(.value)") | @sh' <<< "$INPUTS")
        eval "set -- $pairs"
        if ! git config user.email > /dev/null; then
          export GIT_{AUTHOR,COMMITTER}_NAME="${GIT_AUTHOR_NAME:-skillrun}"
          export GIT_{AUTHOR,COMMITTER}_EMAIL="${GIT_AUTHOR_EMAIL:-skillrun@localhost}"
        fi
        exec skillrun run "$SKILL" "$@" ${MODEL:+--model "$MODEL"} ${BUDGET:+--max-budget-usd "$BUDGET"} \
          -- ${ARGUMENTS:+"$ARGUMENTS"}
    - name: Keep the run
      id: keep
      if: always() && inputs.skill != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        RUN: ${{ steps.run.outputs.run }}
      run: |
        [ -n "$RUN" ] || exit 0
        bundle="$RUNNER_TEMP/skillrun-$RUN.bundle"
        if skillrun export "$RUN" -o "$bundle"; then
          echo "bundle=$bundle" >> "$GITHUB_OUTPUT"
        else
          echo "::warning::The run can't be exported, so there is no bundle."
        fi
