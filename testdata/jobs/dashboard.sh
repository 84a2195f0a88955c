# Ray's dashboard and "ray stack", with a link called py-spy ahead of the one that Ray brings.
. "$(dirname "$0")/ray-network.sh"
link_as_py_spy
ray start --head --port 6400 --dashboard-host 192.0.2.1 --dashboard-port 8300 $options
python - <<'END' &
import os
import ray

here = os.getcwd()

@ray.remote
class Trainer:
    def step(self):
        with open(here + "/pid", "w") as file:
            file.write(str(os.getpid()))
        os.rename(here + "/pid", here + "/ready-actor")
        while True:
            sum(range(100000))

ray.init(address="192.0.2.1:6400")
ray.get(Trainer.remote().step.remote())
END
await_ranks actor
ask() { await curl --fail --silent --output "$1" "http://192.0.2.1:8300/worker/$2&ip=192.0.2.1&pid=$(cat ready-actor)"; }
ask traceback.txt "traceback?native=1"
ask flamegraph.svg "cpu_profile?duration=1&format=flamegraph"
ray stack >stack.txt
