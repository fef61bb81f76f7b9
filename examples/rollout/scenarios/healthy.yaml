version: 1
description: Each region is watched for ten minutes, and then a person announces it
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
      */metrics) echo '{"requests": 1000, "errors": 2}' ;;
    esac
approvals: {announce: true}
expect:
  path: [survey, silence, release, announce, alerts]
  outputs: {released: [canary, europe]}
  files: {europe/version: "2.0", europe/alerts: "on"}
