version: 1
description: Every region runs the version already
files:
  regions.csv: |
    name,url
    canary,canary
    europe,europe
inputs: {version: "1.0", poll: 2m}
commands:
  curl: |
    url=${!#}
    mkdir -p "${url%/*}"
    case "$*" in
      *PUT*) echo "$5" > "$url" ;;
      */ready) echo 200 ;;
      */version) cat "$url" 2>/dev/null || echo 1.0 ;;
      */metrics) echo '{"requests": 1000, "errors": 2}' ;;
    esac
approvals: {announce: true}
expect:
  steps: {release: skipped}
