// List prints the interpreters that the tests will use, and fails if there are none.
package main

import (
	"fmt"
	"log"

	"github.com/pystackx/pystackx/internal/testbed"
)

func main() {
	log.SetFlags(0)
	pythons, err := testbed.FindPythons()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("Testing on:")
	for _, python := range pythons {
		fmt.Printf("  %-15s CPython %-8s %s\n", python.Name, python.Release, python.Path)
	}
}
