"""Usage: ADDRESS COMMAND... Runs a command on each node of a Ray cluster, and relays its output."""

import json
import logging
import os
import signal
import subprocess
import sys
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def pystackx_node(command: list[str], name: str, actors: dict[int, str]) -> bytes:
    # A worker's parent is its node's raylet.
    told = {"PYSTACKX_NODE": name, "PYSTACKX_RAYLET": str(os.getppid()), "PYSTACKX_NAMES": json.dumps(actors)}
    done = subprocess.run(command, env={**os.environ, **told}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout if done.returncode == 0 else name.encode() + b": " + done.stdout


def named_actors() -> dict[str, dict[int, str]]:
    """By node and process. Without them, a worker still has its title."""
    found: dict[str, dict[int, str]] = {}
    try:
        for actor in ray._private.state.actors().values():
            if actor["Name"] and actor["State"] == "ALIVE":
                found.setdefault(actor["Address"]["NodeID"], {})[actor["Pid"]] = (
                    f"{actor['ActorClassName']} {actor['Name']}"
                )
    except (AttributeError, KeyError):
        pass
    return found


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))
    ray.init(address=sys.argv[1], log_to_driver=False, logging_level=logging.ERROR)
    nodes, actors = ray.nodes(), named_actors()
    hostnames = [node["NodeManagerHostname"] for node in nodes]
    task = ray.remote(num_cpus=0, max_retries=0)(pystackx_node)
    pending: dict[Any, str] = {}
    for node in nodes:
        name = node["NodeManagerHostname"]
        if hostnames.count(name) > 1:
            name += "-" + node["NodeID"][:6]
        print("pystackx expects", name, flush=True)
        if node["Alive"]:
            there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            pending[
                task.options(scheduling_strategy=there).remote(sys.argv[2:], name, actors.get(node["NodeID"], {}))
            ] = name
    while pending:
        [done], _ = ray.wait(list(pending))
        name = pending.pop(done)
        try:
            sys.stdout.buffer.write(ray.get(done))
        except ray.exceptions.RayError as error:
            print(f"{name}: {str(error).strip().splitlines()[-1]}")
        sys.stdout.flush()


main()
