. "$(dirname "$0")/common.sh"
cp "$PYTHON" renamed
RANK=0 WORLD_SIZE=4 SECRET=hunter2 "$PYTHON" "$here/train.py" plain &
RANK=1 WORLD_SIZE=4 "$PYTHON" "$here/train.py" plain &
RANK=2 WORLD_SIZE=4 "$PYTHON" "$here/train.py" plain &
PYTHONHOME=$HOME_OF_PYTHON ./renamed -c 'open("ready-other", "w")
while True: pass' &
cp "$(command -v sleep)" python3
./python3 9999 &
await_ranks 0 1 2 other
strace -f -e trace=ptrace -o trace "$PYSTACKX" ps --json >ps.json
"$PYSTACKX" ps >ps.txt
setpriv --reuid 65534 --regid 65534 --clear-groups "$PYSTACKX" ps >refused.txt
await_finding report.json "$PYSTACKX" --json --match 'train\.py'
"$PYSTACKX" --json --all >all.json
