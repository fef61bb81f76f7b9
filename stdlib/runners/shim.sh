# Stands first on PATH for one program of a test command, and has the runner behind it report its tests.
# The lines above this one set `program` and `hooks`.

# The real program gets the PATH that it would have had, since version managers search it again.
PATH=":$PATH:"
while [[ $PATH == *":$hooks/bin:"* ]]; do
  PATH=${PATH%%":$hooks/bin:"*}:${PATH#*":$hooks/bin:"}
done
PATH=${PATH#:}
PATH=${PATH%:}

reports=${SKILLRUN_TEST_REPORTS-}
[ -n "$reports" ] || exec "$program" "$@"

# Runs the program, and copies what it prints to a report. What its tests start in turn is not reported.
report() {
  local file status
  file=$reports/$(printf %04d "$(($(ls "$reports" | wc -l)))")-$$.$program
  unset SKILLRUN_TEST_REPORTS
  "$program" "$@" 2>&1 | tee "$file"
  status=${PIPESTATUS[0]}
  if [ "$program" = go ] && grep -q '"Output":"panic: ' "$file"; then
    run_the_rest "$file" "$@"
  fi
  exit "$status"
}

# A panic ends its Go package's process, so the tests that it cut off get another. The arguments are a report and go's.
run_the_rest() {
  local file=$1 listed ended rest last=
  shift
  # Ours would replace the command's own choice of tests, or not reach go.
  case " $* " in *" -run"* | *" --run"* | *" -test.run"* | *" -args "*) return ;; esac
  listed=$(go "$@" -list . 2>&1 | sed -nE 's/.*"Package":"([^"]*)".*"Output":"((Test|Example|Fuzz)[^\\ ]*)\\n".*/\1 \2/p')
  while
    ended=$(sed -nE '/"Action":"(pass|fail|skip)"|"Output":"panic: /s/.*"Package":"([^"]*)","Test":"([^"\/]*).*/\1 \2/p' "$file")
    rest=$(printf '%s\n' "$listed" | grep -vxFf <(printf '%s\n' "$ended") | cut -d ' ' -f 2 | paste -sd '|' -)
    [ -n "$rest" ] && [ "$rest" != "$last" ]
  do
    go "$@" -run "^($rest)\$" 2>&1 | tee -a "$file"
    last=$rest
  done
}

command=
arguments=()
case $program in
cargo)
  for word; do
    case $command:$word in
    :test | :t) command=test arguments+=(test --no-fail-fast) ;;
    *:-q | *:--quiet | test:--no-fail-fast | test:--nocapture | test:--no-capture | test:--format=terse) ;;
    :[-+]*) arguments+=("$word") ;;
    :*) break ;;
    *) arguments+=("$word") ;;
    esac
  done
  [ -z "$command" ] || CARGO_TERM_QUIET=false CARGO_TERM_COLOR=never RUST_TEST_NOCAPTURE=0 report "${arguments[@]}"
  ;;
go)
  if [ "${1-}" = -C ]; then
    cd "$2" && shift 2 || exit
  fi
  if [ "${1-}" = test ]; then
    shift
    for word; do
      case $word in
      -failfast | --failfast | -json) ;;
      *) arguments+=("$word") ;;
      esac
    done
    report test -json "${arguments[@]}"
  fi
  ;;
node)
  case ${NODE_OPTIONS-} in
  *"$hooks"*) ;;
  *) export NODE_OPTIONS="--require \"$hooks/hook.cjs\" ${NODE_OPTIONS-}" ;;
  esac
  ;;
*)
  case :${PYTHONPATH-}: in
  *":$hooks/python:"*) ;;
  *) export PYTHONPATH=$hooks/python${PYTHONPATH:+:$PYTHONPATH} ;;
  esac
  ;;
esac
exec "$program" "$@"
