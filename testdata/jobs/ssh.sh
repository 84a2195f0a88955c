. "$(dirname "$0")/common.sh"
mount -t tmpfs tmpfs /run
mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f key
echo 'Authorised use only' >banner
# Each node has an address, a name and process ids of its own. The fourth accepts a call, and never answers.
for rank in 0 1 2; do
    RANK=$rank WORLD_SIZE=4 unshare --uts --pid --fork --mount-proc sh -c "
        hostname node$rank
        '$PYTHON' '$here/train.py' plain \"it's \\\$odd\" &
        exec /usr/sbin/sshd -D -f /dev/null -h '$PWD/key' -o ListenAddress=127.0.0.$((rank + 1)) -o PidFile=none -o StrictModes=no \
            -o AuthorizedKeysFile='$PWD/key.pub' -o Banner='$PWD/banner' -o UsePAM=yes" &
done
"$PYTHON" -c 'import socket, time; s = socket.create_server(("127.0.0.4", 22)); time.sleep(9999)' &
await_ranks 0 1 2
options="-F /dev/null -i $PWD/key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
ask() {
    seconds=$1 nodes=$2
    "$PYSTACKX" cluster --json --timeout "$seconds" --match "it's \\\$odd" -- clush -u 9999 -t 9999 -o "$options" -w "127.0.0.[$nodes]"
}
await_finding report.json ask 60 1-3
seconds=2
until ask $seconds 1-4 >silent.json && grep -q '"odd-one-out"' silent.json; do seconds=$((seconds * 2)); done
