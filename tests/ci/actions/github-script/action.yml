description: Stands in for actions/github-script. The run's reviews are the JSON in REVIEWS.
inputs:
  script: { required: true }
runs:
  using: composite
  steps:
    - shell: bash
      env:
        SCRIPT: ${{ inputs.script }}
      run: |
        node --input-type=module --eval "
          const github = { rest: { actions: { getReviewsForRun: async () => ({ data: JSON.parse(process.env.REVIEWS ?? '[]') }) } } };
          const context = { repo: {}, runId: process.env.GITHUB_RUN_ID };
          const { appendFileSync } = await import('node:fs');
          const core = {
            setFailed(message) { console.log(message); process.exitCode = 1; },
            exportVariable(name, value) { appendFileSync(process.env.GITHUB_ENV, name + '=' + value + '\n'); },
          };
          $SCRIPT"
