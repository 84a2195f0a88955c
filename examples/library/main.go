// This program uses pystackx as a library. It prints each Python frame of a
// process's main thread, with the address of the C frame that runs it.
//
//	go run ./examples/library PID
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/report"
)

func main() {
	log.SetFlags(0)
	pid, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		log.Fatal("usage: library PID")
	}
	r, err := pystackx.Dump(context.Background(), pid, pystackx.Options{MainThread: true})
	if err != nil {
		log.Fatal(err)
	}
	thread := r.Processes[0].Threads[0]
	for _, frame := range thread.Frames {
		if frame.Kind == report.Python {
			fmt.Printf("%v %s %s:%d\n", frame.CFA, frame.Function, frame.File, frame.Line)
		}
	}
	fmt.Println("stack base", thread.StackBase)
}
