// This program uses pystackx as a library. It prints each Python frame of a
// process's main thread, with the address of the C frame that runs it.
//
//	go run ./examples/library PID
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/live"
)

func main() {
	log.SetFlags(0)
	pid, err := strconv.Atoi(os.Args[len(os.Args)-1])
	if err != nil {
		log.Fatal("usage: library PID")
	}
	if err := printMainThread(pid); err != nil {
		log.Fatal(err)
	}
}

func printMainThread(pid int) error {
	// core.Open gives a target too, and all that follows is the same for it.
	target, err := live.Open(pid)
	if err != nil {
		return err
	}
	defer target.Close()
	space, err := native.NewSpace(target)
	if err != nil {
		return err
	}
	defer space.Close()
	python, err := cpython.Find(space, target.Process().Executable)
	if err != nil {
		return err
	}
	states, err := python.ThreadStates(space)
	if len(states) == 0 {
		return errors.Join(errors.New("no thread runs Python"), err)
	}
	oldest := states[len(states)-1]
	anchors := native.Anchors{Function: python.EvalFunction(), KeepRegisters: !python.Version.AtLeast(3, 11)}

	var stack merge.Stack
	var damage error
	// The thread stands still during this call, so names and lines are left until after it.
	err = target.Observe(pid, native.Gently, func(thread native.Thread) {
		memory := native.NewSnapshot(space, 1024)
		var chain cpython.Chain
		chain, damage = python.NewReader().Chain(memory, oldest)
		anchors.Addrs = chain.Anchors
		stack = merge.Merge(native.NewUnwinder(space).Unwind(thread.Regs, memory, anchors, nil), []cpython.Chain{chain}, memory)
	})
	if err = errors.Join(err, damage); err != nil {
		return err
	}
	for _, entry := range stack.Entries {
		if frame := entry.Python; frame != nil && entry.Native != nil {
			fmt.Printf("%v %s %s:%d\n", entry.Native.CFA, frame.Code.Name, frame.Code.File, frame.Line())
		}
	}
	fmt.Println("stack base", stack.Base)
	return nil
}
