# Sourced by the scripts that start Ray, which will not use the loopback address.
. "$(dirname "$0")/common.sh"
ip link add one type veth peer name two
ip address add 192.0.2.1/24 dev one
ip link set one up
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
export PATH="$(dirname "$PYTHON"):$PATH" RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=/run
options="--num-cpus 1 --object-store-memory 80000000 --node-ip-address 192.0.2.1"
