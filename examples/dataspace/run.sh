#!/usr/bin/env bash
# Three nodes on this machine agree on a contract, and run its chain once.
# At a terminal they then keep serving, so that you can look around in the web app.
set -euo pipefail
example=$(cd "$(dirname "$0")" && pwd)
port=${PORT:-8651}
nodes=(hospital formatter university)
work=$(mktemp -d)
unset TOWPATH_URL TOWPATH_TOKEN
trap 'kill $(jobs -p) 2>/dev/null; wait; rm -rf "$work"' EXIT
cd "$work"

on() {
    echo "[$1] towpath ${*:2}" >&2
    TOWPATH_HOME="$work/$1" towpath "${@:2}"
}

mkdir partners
for node in "${nodes[@]}"; do
    on "$node" identity --name "$node" --url "http://127.0.0.1:$port" > "partners/$node.yaml"
    TOWPATH_HOME="$work/$node" towpath serve --port "$port" 2> "$node.log" &
    port=$((port + 1))
done
for node in "${nodes[@]}"; do
    until grep -qs "is serving" "$node.log"; do
        [ "$(jobs -rp | wc -l)" -eq 3 ] || { cat ./*.log >&2; echo "Set PORT to the first of three free ports." >&2; exit 1; }
        sleep 0.1
    done
    on "$node" apply partners
done

on hospital apply "$example/hospital.yaml"
on formatter apply "$example/formatter.yaml"
on university apply "$example/contract.yaml"
for node in university formatter hospital; do
    on "$node" sign study --yes
done

on university consume study --output study.csv
on university verify study.csv
cat study.csv
on hospital releases

if [ -t 0 ]; then
    for node in "${nodes[@]}"; do
        echo "$node: $(grep login "$node.log")"
    done
    read -rp "Press Enter to stop the nodes and remove their files. "
fi
