version: 1
description: Errors rise in the second region, so both go back and the alerts return
files:
  regions.csv: |
    name,url
    canary,canary
    europe,europe
inputs: {version: "2.0", poll: 2m}
commands:
  curl: |
    url=${!#}
    mkdir -p "${url%/*}"
    case "$*" in
      *PUT*) echo "$5" > "$url" ;;
      */ready) echo 200 ;;
      */version) cat "$url" 2>/dev/null || echo 1.0 ;;
      */metrics) echo "{\"requests\": 1000, \"errors\": $(grep -qs 2.0 europe/version && echo 80 || echo 2)}" ;;
    esac
approvals: {announce: true}
expect:
  status: failed
  failure: Errors rose in europe
  steps: {"release[1]": undone, "release[2]": undone, alerts: passed}
  files: {canary/version: "1.0", europe/version: "1.0", europe/alerts: "on"}
