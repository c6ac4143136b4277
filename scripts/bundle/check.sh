#!/bin/bash
# The bundle's `check`: tests and times Jostle on this machine's GPU, and writes a report.
set -u

# Seconds for each step. With the first look at the machine, they come to under ten minutes.
declare -A LIMITS=(
  [specs]=90 [memcheck]=70 [racecheck]=90 [synccheck]=40 [initcheck]=30
  [bench-16384]=120 [bench-1024]=100
)
STEPS=(specs bench-16384 bench-1024 memcheck racecheck synccheck initcheck)
SPECS=(tests/kernels tests/ops tests/cuda tests/autograd tests/methods tests/model tests/optim)

usage() {
  cat <<EOF
Usage: check [--report FILE] [--limit SECONDS] [STEP ...] [-- BENCHMARK OPTIONS]

Steps, all by default: ${STEPS[*]}
  --report FILE     by default report.txt, in the current folder
  --limit SECONDS   for each step, in place of its own limit
EOF
}

wrong_usage() {
  echo "check: $1" >&2
  usage >&2
  exit 2
}

report=report.txt limit='' chosen=()
while [ $# -gt 0 ]; do
  word=$1
  shift
  case $word in
    -h | --help) usage && exit ;;
    --) break ;;
    --report) report=${1-} && shift || wrong_usage "--report needs a file" ;;
    --limit) [[ ${1-} =~ ^[1-9][0-9]*$ ]] && limit=$1 && shift || wrong_usage "--limit needs seconds" ;;
    *) [[ " ${STEPS[*]} " == *" $word "* ]] && chosen+=("$word") || wrong_usage "no step is named $word" ;;
  esac
done
bench_options=("$@")
[ ${#chosen[@]} -gt 0 ] || chosen=("${STEPS[@]}")

report=$(realpath -m -- "$report")
: >"$report" || exit 1
cd "$(dirname "$(readlink -f "$0")")" || exit 1
export JOSTLE=$PWD/bin/jostle PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
python=${PYTHON:-python3}
sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer)
run_specs=("$JOSTLE" tests/run.lua --filter-out="on cpu")

say() {
  printf '%s\n' "$@" | tee -a "$report"
}

# Where the toolkit's cuBLAS is missing, the one that PyTorch installs will do.
borrow_cublas() {
  local file
  file=$("$python" -c 'import nvidia; print(*nvidia.__path__, sep="\n")' 2>/dev/null |
    xargs -r -I{} find {} -name 'libcublas.so.*' | head -n 1)
  [ -n "$file" ] && export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}${file%/*}
}

describe_machine() {
  timeout 20 "$JOSTLE" doctor 2>&1
}

# Sets `command`, or `missing` to what this machine lacks.
plan() {
  command=() missing=''
  case $1 in
    specs) command=("${run_specs[@]}" "${SPECS[@]}") ;;
    bench-*)
      command=("$python" scripts/bench/compare.py --device cuda --cases base --precisions bf16
        --batch-tokens "${1#bench-}" --steps 50 --rounds 1 --made-up "${bench_options[@]}")
      command -v "$python" >/dev/null || missing=$python
      ;;
    *)
      # One spec asks for more memory than there is, and an error from that call is no fault.
      command=("$sanitizer" --tool "$1" --error-exitcode 1 --target-processes all
        --report-api-errors no --print-limit 20 "${run_specs[@]}")
      [ "$1" = initcheck ] || command+=(tests/kernels)
      [[ $1 != memcheck && $1 != initcheck ]] || command+=(tests/cuda/training_spec.lua)
      [ -n "$sanitizer" ] || missing=compute-sanitizer
      ;;
  esac
}

# Sets `outcome`.
run_step() {
  local seconds=${limit:-${LIMITS[$1]}} started=$SECONDS
  plan "$1"
  outcome="NOT RUN: $missing was not found"
  [ -z "$missing" ] || return
  timeout --kill-after=3 "$seconds" "${command[@]}" </dev/null 2>&1 | tee -a "$report"
  case ${PIPESTATUS[0]} in
    0) outcome="passed in $((SECONDS - started)) s" ;;
    124) outcome="UNFINISHED after $seconds s; run it alone with a higher --limit" ;;
    *) outcome="FAILED in $((SECONDS - started)) s" ;;
  esac
}

machine=$(describe_machine)
if [[ $machine == *"no GPU"*libcublas* ]] && borrow_cublas; then machine=$(describe_machine); fi
say "Jostle $(cat REVISION) on $(uname -sr), $(date -u '+%F %R UTC')" "$machine"
if [[ $machine != *"device cuda"* ]]; then
  say "" "There is no usable GPU here, for the reason above, so nothing was run."
  exit 1
fi
[[ $machine != *"emulated GPU"* ]] || say "" "This GPU is EMULATED: no time below measures a GPU."

summary=() failed=0
for step in "${chosen[@]}"; do
  say "" "== $step"
  run_step "$step"
  summary+=("$(printf '%-12s %s' "$step" "$outcome")")
  [[ $outcome == passed* ]] || failed=$((failed + 1))
done
say "" "== summary" "${summary[@]}" "$((${#chosen[@]} - failed)) passed, $failed failed"
echo "The report is in $report"
[ $failed -eq 0 ]
