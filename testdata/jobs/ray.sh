. "$(dirname "$0")/common.sh"
ip link add one type veth peer name two
ip address add 192.0.2.1/24 dev one
ip link set one up
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
export PATH="$(dirname "$PYTHON"):$PATH" RAY_USAGE_STATS_ENABLED=0 RAY_TMPDIR=/run
options="--num-cpus 1 --object-store-memory 80000000 --node-ip-address 192.0.2.1"
ray start --head --port 6400 --include-dashboard=false $options
ray start --address 192.0.2.1:6400 $options
# The two take every CPU.
python - <<'END' &
import os, time
import ray

here = os.getcwd()

@ray.remote(num_cpus=1)
class Trainer:
    def step(self):
        open(here + "/ready-actor", "w")
        time.sleep(9999)

@ray.remote(num_cpus=1)
def load_shard():
    open(here + "/ready-task", "w")
    time.sleep(9999)

ray.init(address="192.0.2.1:6400")
trainer = Trainer.options(name="learner").remote()
ray.get([trainer.step.remote(), load_shard.remote()])
END
await_ranks actor task
"$PYSTACKX" cluster --json --timeout 5m --ray=192.0.2.1:6400 >report.json
