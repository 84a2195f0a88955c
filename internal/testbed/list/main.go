// List prints the interpreters that the tests will use, and fails if there are none.
package main

import (
	"flag"
	"fmt"
	"log"

	"github.com/pystackx/pystackx/internal/testbed"
)

func main() {
	log.SetFlags(0)
	quick := flag.Bool("short", false, "list the interpreter of the quick suite")
	flag.Parse()
	pythons, err := testbed.FindPythons(*quick)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Testing on:")
	for _, python := range pythons {
		fmt.Printf("  %-15s CPython %-8s %s\n", python.Name, python.Release, python.Path)
	}
}
