package pystackx_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/report"
)

const server = `
import sys
def serve():
    print(flush=True) or sys.stdin.read()
serve()
`

// startPython starts a program to look at, and waits until it is in serve.
func startPython() (pid int, end func()) {
	command := exec.Command("python3", "-c", server)
	input, _ := command.StdinPipe()
	output, _ := command.StdoutPipe()
	if err := command.Start(); err != nil {
		log.Fatal(err)
	}
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		log.Fatal(err)
	}
	return command.Process.Pid, func() {
		_ = input.Close()
		_ = command.Wait()
	}
}

func ExampleDump() {
	pid, end := startPython()
	defer end()

	r, err := pystackx.Dump(context.Background(), pid, pystackx.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, thread := range r.Processes[0].Threads {
		for _, frame := range thread.Frames {
			if frame.Kind == report.Python {
				fmt.Printf("%s, line %d\n", frame.Function, frame.Line)
			}
		}
	}
	// Output:
	// <module>, line 5
	// serve, line 4
}

// A conservative garbage collector needs only one address.
func ExampleDump_stackBase() {
	pid, end := startPython()
	defer end()

	r, err := pystackx.Dump(context.Background(), pid, pystackx.Options{MainThread: true, Detail: pystackx.AddressesOnly})
	if err != nil {
		fmt.Println(err)
		return
	}
	thread := r.Processes[0].Threads[0]
	fmt.Println(0 < thread.StackBase && thread.StackBase < thread.StackTop)
	// Output: true
}

func ExampleDump_errors() {
	const unusedID = 1<<22 + 1
	_, err := pystackx.Dump(context.Background(), unusedID, pystackx.Options{})
	switch {
	case errors.Is(err, pystackx.ErrNoProcess):
		fmt.Println("it has gone")
	case errors.Is(err, pystackx.ErrPermission):
		fmt.Println("try again as root")
	}
	// Output: it has gone
}

func ExampleCore() {
	options := pystackx.Options{Files: pystackx.Files{Sysroot: "image"}}
	r, err := pystackx.Core(context.Background(), "core.4242.zst", options)
	if err != nil {
		log.Fatal(err)
	}
	if crash := r.Processes[0].Crash; crash != nil {
		fmt.Println(crash.Title, crash.Signature)
	}
}
