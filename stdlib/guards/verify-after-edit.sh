# Runs the command in $1 after an edit. Exit status 2 hands its output to the model.
cd "$CLAUDE_PROJECT_DIR" || exit 1
output=$(bash -euo pipefail -c "$1" 2>&1 </dev/null) && exit 0
printf '`%s` fails after this edit:\n%s\n' "$1" "$(tail -n 60 <<<"$output")" >&2
exit 2
