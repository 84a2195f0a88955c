# Sourced by the scripts here, each of which runs as process 1 of its own pid, network, mount and UTS namespaces.
# They take PYSTACKX and PYTHON from the environment, and leave their results in the current folder.
set -eu
here=$(dirname "$0")
ip link set lo up
hostname localhost

await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }
await_ranks() { for rank in "$@"; do await test -e "ready-$rank"; done; }

# await_finding FILE COMMAND... asks until the culprit has stayed for long enough to be named. A rank can be
# the odd one before that, as it waits for a loader that is slow to start.
await_finding() {
    file=$1
    shift
    until "$@" >"$file" && grep -q '"summary": *"rank 1[^"]*save_checkpoint' "$file"; do
        mv "$file" refused.json
        sleep 0.3
    done
}

link_as_py_spy() {
    mkdir links
    ln -s "$PYSTACKX" links/py-spy
    export PATH="$PWD/links:$PATH"
}
