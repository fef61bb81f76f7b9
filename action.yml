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
  archive:
    description: The URL of a release archive. Without it, skillrun is built from this action's own source.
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
runs:
  using: composite
  steps:
    - name: Install skillrun
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
      run: |
        command -v skillrun && exit
        root="$RUNNER_TEMP/skillrun"
        mkdir -p "$root/bin"
        if [ -n "$ARCHIVE" ]; then
          curl -fsSL "$ARCHIVE" | tar -xz -C "$root/bin" skillrun
        else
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
        exec skillrun run "$SKILL" "$@" ${MODEL:+--model "$MODEL"} ${BUDGET:+--max-budget-usd "$BUDGET"} \
          -- ${ARGUMENTS:+"$ARGUMENTS"}
