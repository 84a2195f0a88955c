package view

import "github.com/pystackx/pystackx/internal/party"

// A numbering numbers keys from 0, in the order in which it first meets them.
type numbering[Key comparable] struct {
	numbers map[Key]int
	// lastKey spares hashing a long key again, as neighbours in a list are most often alike.
	lastKey    Key
	lastNumber int
}

// newNumbering makes room for as many keys as are expected.
func newNumbering[Key comparable](expected int) *numbering[Key] {
	return &numbering[Key]{numbers: make(map[Key]int, expected)}
}

func (n *numbering[Key]) of(key Key) int {
	if len(n.numbers) > 0 && key == n.lastKey {
		return n.lastNumber
	}
	number, seen := n.numbers[key]
	if !seen {
		number = len(n.numbers)
		n.numbers[key] = number
	}
	n.lastKey = key
	n.lastNumber = number
	return number
}

// partition puts together the parties that have one number. numberOf must count up from 0, as a numbering does.
func partition(parties []party.Party, numberOf func(party.Party) int) []Group {
	// The groups are counted first and then cut from one array, as there may be thousands of small ones.
	numbers := make([]int32, len(parties))
	var sizes []int32
	for i, p := range parties {
		number := numberOf(p)
		if number == len(sizes) {
			sizes = append(sizes, 0)
		}
		sizes[number]++
		numbers[i] = int32(number)
	}
	room := make([]party.Party, len(parties))
	groups := make([]Group, len(sizes))
	for number, size := range sizes {
		groups[number] = room[:0:size]
		room = room[size:]
	}
	for i, p := range parties {
		groups[numbers[i]] = append(groups[numbers[i]], p)
	}
	return groups
}
