package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// This file has the types of flags that pflag lacks.

// A duration is a flag for which a bare number means seconds, as for timeout(1).
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	if text == "unlimited" { // as py-spy has it
		text = "0"
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	parsed, err := time.ParseDuration(text)
	if err != nil || parsed < 0 {
		return errors.New("write a time such as 90s, 10m or 1h30m")
	}
	*d = duration(parsed)
	return nil
}

// bounded is a flag for a number from 1 up to a limit.
type bounded struct {
	value, most int
	given       bool
}

func (b *bounded) Type() string   { return "int" }
func (b *bounded) String() string { return strconv.Itoa(b.value) }

func (b *bounded) Set(text string) error {
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 || value > b.most {
		return fmt.Errorf("write a number from 1 to %d", b.most)
	}
	b.value = value
	b.given = true
	return nil
}

// negated is a flag that stores the opposite of what it is given.
type negated bool

func (n *negated) Type() string   { return "bool" }
func (n *negated) String() string { return strconv.FormatBool(!bool(*n)) }

func (n *negated) Set(text string) error {
	value, err := strconv.ParseBool(text)
	if err != nil {
		return errors.New("write true or false")
	}
	*n = negated(!value)
	return nil
}

// A processID is a flag for an id in decimal or hex, as py-spy takes it.
type processID int

func (p *processID) Type() string   { return "PID" }
func (p *processID) String() string { return strconv.Itoa(int(*p)) }

func (p *processID) Set(text string) error {
	base := 10
	if digits, isHex := strings.CutPrefix(strings.ToLower(text), "0x"); isHex {
		text = digits
		base = 16
	}
	pid, err := strconv.ParseInt(text, base, 32)
	if err != nil || pid <= 0 {
		return errors.New("that is not a process id")
	}
	*p = processID(pid)
	return nil
}
